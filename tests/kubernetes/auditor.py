"""Judges every binding in an API server's history by Kubernetes' hard rules. It shares no code with the product.

It knows what `workload.py` uses: one namespace, one container a pod, `matchLabels`, and nodes that don't change.
"""

from collections import Counter, defaultdict

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_UNITS = {"m": 1, "": 1000, "Mi": 1000 * 2**20, "Gi": 1000 * 2**30}  # amounts are in thousandths


class Auditor:
    def __init__(self, nodes):
        self.nodes = {node["metadata"]["name"]: node for node in nodes}
        self.pods = {}  # by name, all that haven't finished
        self.bindings = []  # each pod as it was when it gained its node
        self.violations = []
        self._on = defaultdict(dict)
        self._used = defaultdict(Counter)

    def replay(self, change):
        """Takes the lines of a watch on pods, in order."""
        pod = change["object"]
        name, node = pod["metadata"]["name"], node_of(pod)
        before = self.pods.pop(name, None)
        if before and node_of(before):
            del self._on[node_of(before)][name]
            self._used[node_of(before)].subtract(needs(before))
        if change["type"] == "DELETED" or pod.get("status", {}).get("phase") in ("Succeeded", "Failed"):
            return
        self.pods[name] = pod
        if node and not (before and node_of(before)):
            self.bindings.append(pod)
            version = pod["metadata"].get("resourceVersion")
            self.violations += [f"{name} on {node} at {version}: {why}" for why in self.objections(pod, node)]
        if node:
            self._on[node][name] = pod
            self._used[node].update(needs(pod))

    def free(self, node, resource):
        return _amount(self.nodes[node]["status"]["allocatable"].get(resource, "0")) - self._used[node][resource]

    def fits(self, pod, node):
        return not any(self.objections(pod, node))

    def objections(self, pod, node):
        """Why a pod that is not bound may not go there now."""
        yield from (f"too little {name}" for name, amount in needs(pod).items() if amount > self.free(node, name))
        if not self._is_selected(pod, node):
            yield "nodeSelector"
        for taint in self.nodes[node]["spec"].get("taints", ()):
            is_tolerated = any(_tolerates(each, taint) for each in pod["spec"].get("tolerations", ()))
            if taint["effect"] != "PreferNoSchedule" and not is_tolerated:
                yield "taint"
        if any(_ports(pod) & _ports(other) for other in self._on[node].values()):
            yield "host port"
        rivals = (it for it in self._bound() if "affinity" in pod["spec"] or "affinity" in it["spec"])
        if any(self._repel(pod, node, other) for other in rivals):
            yield "anti-affinity"
        if not self._has_company(pod, node):
            yield "affinity"
        if not self._is_even(pod, node):
            yield "topology spread"

    def _bound(self):
        return (pod for pods in self._on.values() for pod in pods.values())

    def _label(self, node, key):
        return self.nodes[node]["metadata"]["labels"].get(key)

    def _together(self, key, first, second):
        return self._label(first, key) is not None and self._label(first, key) == self._label(second, key)

    def _is_selected(self, pod, node):
        return all(self._label(node, key) == value for key, value in pod["spec"].get("nodeSelector", {}).items())

    def _repel(self, pod, node, other):
        return any(
            _matches(term, shunned) and self._together(term["topologyKey"], node, node_of(other))
            for owner, shunned in ((pod, other), (other, pod))
            for term in _terms(owner, "podAntiAffinity")
        )

    def _has_company(self, pod, node):
        if not (terms := _terms(pod, "podAffinity")):
            return True
        keys = [term["topologyKey"] for term in terms]
        if any(self._label(node, key) is None for key in keys):
            return False
        hosts = {node_of(it) for it in self._bound() if all(_matches(term, it) for term in terms)}
        if all(self._label(host, key) is None for host in hosts for key in keys):
            return all(_matches(term, pod) for term in terms)  # the first of its group
        return all(any(self._together(key, node, host) for host in hosts) for key in keys)

    def _is_even(self, pod, node):
        rules = pod["spec"].get("topologySpreadConstraints", ())
        rules = [rule for rule in rules if rule["whenUnsatisfiable"] == "DoNotSchedule"]
        for rule in rules:
            counts = Counter()
            for each in self.nodes:
                if self._is_selected(pod, each) and all(self._label(each, it["topologyKey"]) for it in rules):
                    staying = [it for it in self._on[each].values() if not is_terminating(it)]
                    counts[self._label(each, rule["topologyKey"])] += sum(_matches(rule, it) for it in staying)
            domain = self._label(node, rule["topologyKey"])
            if domain not in counts or counts[domain] + _matches(rule, pod) - min(counts.values()) > rule["maxSkew"]:
                return False
        return True


def node_of(pod):
    return pod["spec"].get("nodeName")


def is_terminating(pod):
    return "deletionTimestamp" in pod["metadata"]


def needs(pod):
    (container,) = pod["spec"]["containers"]
    return {name: _amount(text) for name, text in (container["resources"]["requests"] | {"pods": "1"}).items()}


def _amount(text):
    digits = text.rstrip("mMGi")
    return int(digits) * _UNITS[text[len(digits) :]]


def _ports(pod):
    return {(it["hostPort"], it.get("protocol", "TCP")) for it in pod["spec"]["containers"][0].get("ports", ())}


def _terms(pod, kind):
    return pod["spec"].get("affinity", {}).get(kind, {}).get(_REQUIRED, ())


def _matches(term, pod):
    return term["labelSelector"]["matchLabels"].items() <= pod["metadata"].get("labels", {}).items()


def _tolerates(toleration, taint):
    return (
        toleration.get("key") in (None, taint["key"])
        and toleration.get("effect") in (None, taint["effect"])
        and (toleration.get("operator") == "Exists" or toleration.get("value") == taint.get("value"))
    )
