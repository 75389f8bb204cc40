"""Seeded nodes, and more pods than fit on them. A pod's `app` label names its kind."""

from itertools import count

from tests.kubernetes.objects import HOSTNAME, ZONE, away_from, evenly, member, next_to, node, pod

GPU, PORTS = "nvidia.com/gpu", (8080, 8081)
TOLERANT = [{"key": "dedicated", "operator": "Exists"}]
WEIGHTS = {"plain": 40, "gpu": 8, "ssd": 8, "tolerant": 8, "port": 9, "lone": 7, "db": 3, "cache": 7, "herd": 3}
WEIGHTS |= {"even": 7, "gang": 1}
RELIED_ON = ("db", "herd", "even")  # the end of such a pod can make another's binding wrong
GANG_SIZE = 4


def nodes(random):
    def make(index):
        labels = {} if index % 16 == 15 else {ZONE: "abc"[index % 3]}
        labels |= {"disk": random.choice(["ssd", "hdd"])}
        resources = {"memory": random.choice(["32Gi", "64Gi"])} | ({GPU: "8"} if index % 5 == 0 else {})
        taints = [{"key": "dedicated", "value": "batch", "effect": "NoSchedule"}] if index % 7 == 3 else []
        return node(f"n{index}", random.choice([16, 24, 32]), labels, resources, taints=taints)

    return [make(index) for index in range(48)]


def pods(random):
    """Without end."""
    for index in count():
        (app,) = random.choices(list(WEIGHTS), list(WEIGHTS.values()))
        if app == "gang":
            labels = member(f"gang-{index}", GANG_SIZE, app=app)
            yield from (pod(f"gang-{index}-{each}", 2, labels) for each in range(GANG_SIZE))
        else:
            yield of_kind(app, f"{app}-{index}", random)


def of_kind(app, name, random):
    resources = {"memory": random.choice(["256Mi", "1Gi", "2Gi", "6Gi"])}
    rules = {
        "gpu": {"resources": resources | {GPU: random.choice("112")}},
        "ssd": {"nodeSelector": {"disk": "ssd"}},
        "tolerant": {"tolerations": TOLERANT},
        "port": {"ports": [random.choice(PORTS)]},
        "lone": {"affinity": away_from("lone")},
        "cache": {"affinity": next_to("db", HOSTNAME)},
        "herd": {"affinity": next_to("herd", ZONE)},
        "even": {"topologySpreadConstraints": evenly("even")},
    }
    cpu = random.choice(["250m", "500m", "1", "1", "2", "4"])
    return pod(name, cpu, {"app": app}, **{"resources": resources} | rules.get(app, {}))


def app_of(each):
    return each["metadata"].get("labels", {}).get("app")
