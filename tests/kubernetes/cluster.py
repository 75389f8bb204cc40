"""A real API server as its users and kubelets see it, and the bridge as a child process."""

import re
from contextlib import suppress

from benchmarks.control_plane import ApiError
from tests.support.waiting import wait_until
from tests.support.workers import Worker

LEASE = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/placement-worker"
_CLUSTER_WIDE = ("Node", "Namespace", "PersistentVolume", "PriorityClass")
_IN_STEP = "compared the cluster with the cell"


class Cluster:
    def __init__(self, server):
        self.server, self.request = server, server.request
        self._made = []

    def create(self, *objects):
        """Returns the last, as the server has it."""
        for each in objects:
            path = _folder(each)
            made = self.request("POST", path, each)
            if each["kind"] not in ("Pod", "Node", "Namespace"):
                self._made.append(f"{path}/{each['metadata']['name']}")
        return made

    def pods(self):
        return {each["metadata"]["name"]: each for each in self.request("GET", "/api/v1/pods")["items"]}

    def pod(self, name):
        return self.pods()[name]

    def node_of(self, name):
        return self.pod(name)["spec"].get("nodeName")

    def wait_bound(self, *names):
        """Returns their nodes."""

        def nodes():
            pods = self.pods()
            found = [pods[name]["spec"].get("nodeName") for name in names]
            return all(found) and found

        return wait_until(nodes, lambda: f"{names} to be bound: {[self.pod(it)['status'] for it in names]}", 40, 0.05)

    def wait_unschedulable(self, name):
        """Returns the message."""
        found = wait_until(lambda: self.condition(name, "PodScheduled"), f"{name} to be judged", 40, 0.05)
        assert (found["status"], found.get("reason")) == ("False", "Unschedulable"), found
        return found["message"]

    def wait_terminating(self, name):
        wait_until(lambda: self.is_terminating(name), f"{name} to be deleted", 40, 0.05)

    def is_terminating(self, name):
        return "deletionTimestamp" in self.pod(name)["metadata"]

    def condition(self, name, kind):
        return next((it for it in self.pod(name)["status"].get("conditions", ()) if it["type"] == kind), None)

    def wait_event(self, name, reason):
        def find():
            found = self.request("GET", f"/api/v1/events?fieldSelector=involvedObject.uid%3D{uid},reason%3D{reason}")
            return found["items"] and found["items"][0]

        uid = self.pod(name)["metadata"]["uid"]
        return wait_until(find, f"a {reason} event of {name}", 40, 0.05)

    def may_bind(self, name, node):
        binding = {"metadata": {"name": name}, "target": {"kind": "Node", "name": node}}
        with suppress(ApiError):
            return bool(self.request("POST", _path(self.pod(name)) + "/binding?dryRun=All", binding))
        return False

    def patch(self, name, body, part=""):
        return self.request("PATCH", _path(self.pod(name)) + part, body)

    def finish(self, name):
        self.patch(name, {"status": {"phase": "Succeeded"}}, "/status")

    def remove(self, name):
        """As its kubelet does once it has stopped."""
        self.request("DELETE", _path(self.pod(name)) + "?gracePeriodSeconds=0")

    def clear(self):
        for namespace in {each["metadata"]["namespace"] for each in self.pods().values()}:
            self.request("DELETE", f"/api/v1/namespaces/{namespace}/pods?gracePeriodSeconds=0")
        self.request("DELETE", "/api/v1/nodes")
        for path in (LEASE, *self._made):
            with suppress(ApiError):
                self.request("DELETE", path)
                self.request("PATCH", path, {"metadata": {"finalizers": None}})  # no controller lifts them


class Bridge(Worker):
    """`placement-worker kube`. It starts at once, and can be started again."""

    def __init__(self, connection, log_path, *options):
        super().__init__(connection.bootstrap_servers, connection.prefix, log_path, *options, command="kube")

    def wait_in_step(self, times=1):
        self.wait_for_log(_IN_STEP, times)

    @property
    def times_in_step(self):
        return self.log.count(_IN_STEP)


def _folder(each):
    version, kind = each["apiVersion"], each["kind"]
    plural = re.sub("s$", "se", re.sub("y$", "ie", kind.lower())) + "s"
    is_namespaced = kind not in _CLUSTER_WIDE and not kind.startswith("Validating")
    namespace = f"/namespaces/{each['metadata'].get('namespace', 'default')}" if is_namespaced else ""
    return f"{'/apis' if '/' in version else '/api'}/{version}{namespace}/{plural}"


def _path(pod):
    return f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods/{pod['metadata']['name']}"
