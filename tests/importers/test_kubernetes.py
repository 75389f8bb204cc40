"""`placement-worker import kubernetes`."""

import json

import pytest
import yaml

from placement_worker.importers.kubernetes import coverage
from tests.kubernetes.importing import feasible_nodes, imported, listed, owned, run, run_importer, with_meta
from tests.kubernetes.objects import REQUIRED, away_from, claim, foreign, node, pod, using, volume

MANIFESTS = """\
# Source: shop/templates/empty.yaml
---
---
apiVersion: v1
kind: Service
metadata: {name: web}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace:
spec:
  replicas: 2  # one for each zone
  selector:
    matchLabels: &labels {app: web}
  template:
    metadata:
      creationTimestamp: null
      annotations:
      labels:
        <<: *labels
        commit: 12e4567
        canary:
    spec:
      hostNetwork: no
      tolerations:
      containers:
      - name: main
        resources:
          requests: {cpu: .5}
          limits: {cpu: 2, memory: 1e9}
"""


def workload(kind, name, template=None, **spec):
    template = template or pod("", labels={"app": name})
    spec = {"selector": {"matchLabels": {"app": name}}, "template": template, **spec}
    return {
        "apiVersion": "batch/v1" if kind == "Job" else "apps/v1",
        "kind": kind,
        "metadata": {"name": name},
        "spec": spec,
    }


def requested(given):
    return [each["metadata"]["name"] for each in imported(given)[0] if each["type"] == "task.request"]


ITEMS = [node("n"), foreign("a", "n"), pod("b")]
FORMS = {
    "kubectl's JSON": json.dumps({"items": ITEMS, "kind": "List"}, indent=4),
    "kubectl's YAML": yaml.dump({"items": ITEMS, "kind": "List"}),
    "documents": yaml.dump_all(ITEMS),
    "an array": json.dumps(ITEMS),
    "lines": "\n".join(map(json.dumps, ITEMS)),
    "two outputs": listed(ITEMS[:1]) + "\n" + listed(ITEMS[1:]),
    "nested lists": listed([json.loads(listed(ITEMS))]),
    "the API's lists": yaml.dump_all({"kind": f"{it['kind']}List", "items": [it | {"kind": None}]} for it in ITEMS),
    "PowerShell's": yaml.dump_all(ITEMS).replace("\n", "\r\n").encode("utf-16"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_events(form):
    events, notes = imported(FORMS[form])
    assert [each["type"] for each in events] == ["node.update", "task.adopt", "task.request"]
    assert (events, notes) == (imported(ITEMS)[0], "")


def test_several_files_are_one_input_whatever_they_are_called(tmp_path):
    job = workload("Job", "j") | {"metadata": {"generateName": "j-"}}
    for name in ("a.yaml", "b.txt"):
        (tmp_path / name).write_text(json.dumps({"kind": "List", "items": [node("n"), job]}, indent=2))
    result = run("import", "kubernetes", tmp_path / "a.yaml", tmp_path / "b.txt", "--cell", "c")
    events = [json.loads(line) for line in result.stdout.splitlines()]
    assert [(each["type"], each["cell"]) for each in events] == [("node.update", "c"), *[("task.request", "c")] * 2]
    assert "1 object(s) came again" in result.stderr


def test_manifests_as_people_and_helm_write_them():
    events, notes = imported(MANIFESTS)
    assert [each["task"] for each in events] == ["default/web-0", "default/web-1"]
    assert events[0]["resources"] == {"cpu": "500m", "memory": 10**9, "pods": 1}
    assert events[0]["labels"].items() >= {"app": "web", "commit": "12e4567", "canary": ""}.items()
    assert notes == "Passed over: 1 Service.\n"


def test_nodes_come_first_then_adoptions_then_requests_by_age():
    old, new = (
        with_meta(pod(name), creationTimestamp=f"{year}-01-01T00:00:00Z") for name, year in (("o", 2020), ("y", 2021))
    )
    events, _ = imported([pod("manifest"), new, old, foreign("bound", "n"), node("n")])
    assert [each.get("task", "n") for each in events] == [
        "n",
        *(f"default/{it}" for it in ("bound", "o", "y", "manifest")),
    ]


def test_other_kinds_are_counted():
    kinds = [("v1", "Secret"), ("v1", "Secret"), ("longhorn.io/v1", "Node"), ("example.com/v1", "AllowList")]
    events, notes = imported([node("n"), *({"apiVersion": version, "kind": kind} for version, kind in kinds)])
    assert (len(events), notes) == (1, "Passed over: 1 AllowList, 1 Node.longhorn.io, 2 Secret.\n")


def test_host_network_makes_container_ports_host_ports():
    given = pod("a", containers=[{"ports": [{"containerPort": 80}]}])
    others = [node("n"), node("m"), foreign("b", "n", ports=[80])]
    assert feasible_nodes(imported([*others, given])[0]) == ["m", "n"]
    given["spec"]["hostNetwork"] = True
    assert feasible_nodes(imported([*others, given])[0]) == ["m"]


@pytest.mark.parametrize(("uid", "nodes"), [("", ["n"]), ("1", [])])
def test_label_keys_are_merged_only_into_a_manifest(uid, nodes):
    affinity = away_from("web")
    affinity["podAntiAffinity"][REQUIRED][0]["matchLabelKeys"] = ["rev"]
    given = with_meta(pod("a", 1, {"rev": "2"}, affinity=affinity), uid=uid)
    assert feasible_nodes(imported([node("n"), foreign("b", "n", 1, {"app": "web", "rev": "1"}), given])[0]) == nodes


def test_a_pod_level_limit_stands_for_what_no_container_asks_and_for_huge_pages():
    given = pod("a", 0, resources={"hugepages-2Mi": "2Mi"})
    given["spec"]["resources"] = {"limits": {"cpu": "4", "memory": "1Gi", "hugepages-2Mi": "8Mi"}}
    assert imported([given])[0][0]["resources"] == {"memory": 2**30, "hugepages-2Mi": 2**23, "pods": 1}


def test_priority_classes_give_priorities():
    classes = [
        {"kind": "PriorityClass", "metadata": {"name": "usual"}, "value": 5, "globalDefault": True},
        {"kind": "PriorityClass", "metadata": {"name": "calm"}, "value": 9, "preemptionPolicy": "Never"},
    ]
    names = ("", "calm", "system-node-critical", "unknown")
    events, notes = imported([*classes, *(pod(f"p{name}", priorityClassName=name) for name in names)])
    assert [each.get("priority", 0) for each in events] == [5, 9, 2_000_001_000, 0]
    assert [each.get("preempts", True) for each in events] == [True, False, True, True]
    assert "PriorityClass unknown is not in the input" in notes


WEB, REPLICAS = workload("Deployment", "web", replicas=2), owned(workload("ReplicaSet", "web-5d"), "Deployment", "web")
RUNNING = foreign("p", "n", 1, {"app": "web"})


@pytest.mark.parametrize(
    ("items", "names"),
    [
        ([WEB], ["web-0", "web-1"]),
        ([WEB, REPLICAS], ["web-0", "web-1"]),
        ([REPLICAS], ["web-5d-0"]),
        ([WEB, REPLICAS, owned(RUNNING, "ReplicaSet", "web-5d")], []),
        ([WEB, owned(RUNNING, "ReplicaSet", "web-5d")], []),
        ([WEB, RUNNING], []),
        ([WEB, with_meta(RUNNING, namespace="other")], ["web-0", "web-1"]),
        ([WEB, owned(RUNNING, "Job", "migrate")], ["web-0", "web-1"]),
        ([WEB, owned(RUNNING, "ReplicaSet", "web-canary-5d")], ["web-0", "web-1"]),
        ([WEB, workload("Job", "web")], ["web-0", "web-1", "web-0-job"]),
        ([workload("Deployment", "web", replicas=0)], []),
        ([workload("StatefulSet", "db", replicas=2, ordinals={"start": 5})], ["db-5", "db-6"]),
        ([workload("Job", "j", parallelism=3, completions=2)], ["j-0", "j-1"]),
        ([workload("Job", "j", suspend=True)], []),
        ([workload("Job", "j") | {"status": {"conditions": [{"type": "Complete", "status": "True"}]}}], []),
    ],
)
def test_a_workload_becomes_requests_unless_its_pods_are_there(items, names):
    assert requested(items) == names


def test_a_workload_is_not_compared_with_every_pod(monkeypatch):
    calls, selects = [], coverage.selects
    monkeypatch.setattr(coverage, "selects", lambda *given: calls.append(given) or selects(*given))
    pods = [foreign(f"p{index}", "n", 1, {"app": f"w{index}"}) for index in range(50)]
    assert requested([*pods, *(workload("Deployment", f"w{index}") for index in range(51))]) == ["w50-0"]
    assert len(calls) == 50


def test_a_stateful_set_goes_back_to_its_claims():
    items = [node("n"), node("m"), workload("StatefulSet", "db", volumeClaimTemplates=[{"metadata": {"name": "data"}}])]
    assert feasible_nodes(imported(items)[0]) == ["m", "n"]
    assert feasible_nodes(imported([*items, claim("data-db-0", "v"), volume("v", only_on="n")])[0]) == ["n"]


def test_folding_takes_daemons_off_their_nodes_capacity():
    static = foreign("etcd", "n", annotations={"kubernetes.io/config.mirror": "x"})
    events, notes = imported(
        [node("n"), owned(foreign("a", "n", "500m"), "DaemonSet", "logs"), static], "--fold-daemons"
    )
    assert [each["resources"] for each in events] == [{"cpu": "2500m", "memory": 2**36, "pods": 108}]
    assert notes == ""


def test_a_pod_with_an_unsupported_rule_fits_nowhere():
    events, notes = imported([node("n"), pod("a", volumes=using("c")), claim("c")])
    assert feasible_nodes(events) == []
    assert '-: Pod default/a: PersistentVolumeClaim "c" is unbound' in notes


def test_a_node_with_too_many_labels_keeps_those_that_are_read():
    labels = {f"k{index}": "v" for index in range(300)}
    nodes = [node("n", 4, labels), node("closed", 4, labels, unschedulable=True)]
    events, notes = imported([*nodes, pod("a", nodeSelector={"k299": "v"})])
    assert feasible_nodes(events) == ["n"]
    assert "2 node(s) have over 256 labels" in notes


BY_TEAM = {"podAffinity": {REQUIRED: [{"topologyKey": "a", "namespaceSelector": {"matchLabels": {"team": "a"}}}]}}


@pytest.mark.parametrize(
    ("items", "count", "note"),
    [
        ([], 0, "no nodes or pods"),
        ([pod("a", schedulingGates=[{"name": "quota"}])], 0, "Left out 1 pod(s)"),
        ([foreign("a", "n") | {"status": {"phase": "Succeeded"}}], 0, "Left out 1 pod(s)"),
        ([pod("a", annotations={"placement-worker/request": '{"priority": 9}'})], 0, 'can\'t set "priority"'),
        ([foreign("a", "n")], 1, "1 pod(s) are on nodes that are not in the input"),
        ([foreign("a", "n", volumes=using("c"))], 1, "Add pv and pvc"),
        ([pod("a", affinity=BY_TEAM)], 1, "Add namespaces"),
    ],
)
def test_notes_say_what_is_missing(items, count, note):
    events, notes = imported(items)
    assert len(events) == count
    assert note in notes


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("", "-: it holds no object; did kubectl fail?"),
        ("NAME  READY  STATUS\nweb   1/1    Running\n", "use kubectl's -o json or -o yaml"),
        (FORMS["kubectl's JSON"][:900], "-:1: it stops before its end"),
        (FORMS["kubectl's YAML"].partition("  spec:")[0], "-:1: it stops before its end"),
        ("replicas: 3\n", "-:1: it has no kind"),
        ("kind: Pod\nmetadata:\n\tname: a\n", "-:3: not YAML"),
        ([node("n"), 5], "-:1: items[1]: not a Kubernetes object"),
        ([node("n"), {"kind": "Pod"}], "-: items[1]: this Pod has no metadata.name"),
        ('{"kind": "List", "items": [' * 9 + "]}" * 9, "lists are nested more than 4 deep"),
        (MANIFESTS.replace("12e4567", "1.10"), "-:8: Deployment default/web: Expected `str`, got `float`"),
        (MANIFESTS.replace("12e4567", "true"), "; quote the value"),
        (MANIFESTS.replace("1e9", "1gig"), '-:8: Deployment default/web: "memory": "1gig" is not a quantity'),
        (MANIFESTS.replace("replicas: 2", "replicas: -2"), "$.spec.replicas"),
        (MANIFESTS.replace("replicas: 2", "replicas: 2000000"), "make 2,000,000 pods, past the limit"),
        ([node("n", taints=[{"key": "a", "effect": "Noschedule"}])], '-: Node n: a taint\'s effect: "Noschedule"'),
        ([pod("a\x1b", "-1")], 'Pod "default/a\\u001b": "cpu"'),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_bad_input_is_named_and_gives_no_events(given, message):
    result = run_importer(given)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def test_a_dump_can_be_consolidated():
    items = [node(name, 8) for name in ("a", "b", "c", "d")] + [claim("c", "v"), volume("v", only_on="d"), WEB]
    items += [owned(foreign(f"logs-{name}", name, "100m"), "DaemonSet", "logs") for name in "abcd"]
    web = [foreign(f"web-{name}", name, 1, {"app": "web"}, affinity=away_from("web")) for name in "ab"]
    items += [owned(each, "ReplicaSet", "web-5d") for each in web]
    items += [foreign("cache", "c", 2), foreign("db", "d", 1, volumes=using("c"))]

    def plan(*flags):
        events = run("import", "kubernetes", "-", *flags, stdin=listed(items)).stdout
        return run("plan", "consolidate", "-", stdin=events).stdout

    assert "No node can be emptied" in plan()
    folded = plan("--fold-daemons")
    assert "to empty 2 of the 4 nodes" in folded
    assert "default/db " not in folded.partition("Empties")[0]
