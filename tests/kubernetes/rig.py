"""The bridge's core and an engine, with the delays between them in the test's hands.

No real server can be made to lose a race on cue. The calls to the API server are tested on a real one.
"""

from collections import deque
from copy import deepcopy
from datetime import UTC, datetime

import msgspec

from placement_worker import EmbeddedEngine, EventRejected
from placement_worker.bridge.core.books import Chore
from placement_worker.bridge.core.reconciler import Reconciler
from placement_worker.bridge.core.resuming import DISRUPTION_REASON, resume
from placement_worker.kubernetes.objects import Namespace, Node, Pod
from placement_worker.kubernetes.pods import Translator
from placement_worker.wire.encode import to_wire

CELL = "k"
_KINDS = {"Namespace": Namespace, "Node": Node, "Pod": Pod}


class Rig:
    def __init__(self, *objects):
        self.now, self.uids = 1_800_000_000.0, 0
        self.engine = EmbeddedEngine()
        self.namespace = {"kind": "Namespace", "metadata": {"name": "default"}}
        self.nodes, self.pods, self.marks = {}, {}, {}
        self.events, self.decisions, self.bindings = deque(), deque(), []  # on their way
        self.rejections, self.on_binding = [], lambda pod, node: None
        self.restart()
        self.create(*objects)

    def create(self, *objects):
        for each in map(deepcopy, objects):
            self.uids += 1
            each["metadata"]["uid"] = f"{self.uids:08}"
            self._table(each)[each["metadata"]["name"]] = each
            self.changed(each)

    def changed(self, each, is_gone=False):
        self.core.observe(_typed(each), is_gone)
        self._settle()

    def remove(self, each):
        del self._table(each)[each["metadata"]["name"]]
        self.changed(each, is_gone=True)

    def terminate(self, pod):
        pod["metadata"].setdefault("deletionTimestamp", datetime.fromtimestamp(self.now + 30, UTC).isoformat())
        self.changed(pod)

    def bind(self, pod, node):
        pod["spec"]["nodeName"] = node
        self.changed(pod)

    def restart(self):
        """What was not sent or bound is lost. Returns the events that the new bridge sends."""
        self.events.clear(), self.decisions.clear(), self.bindings.clear()
        self.core = Reconciler(Translator(cell=CELL), CELL)
        listed = map(_typed, [self.namespace, *self.nodes.values(), *self.pods.values()])
        self.events += resume(self.core, listed, self.engine, self.now)[0]
        return list(self.events)

    def apply(self, count=None):
        """The worker gets that many of the events, and decides."""
        events = [to_wire(self.events.popleft()) for _ in range(len(self.events))[:count]]
        for each in self.engine.step(events, datetime.fromtimestamp(self.now, UTC)):
            (self.rejections if isinstance(each, EventRejected) else self.decisions).append(each)

    def hear(self, count=None):
        for _ in range(len(self.decisions))[:count]:
            self.core.hear(self.decisions.popleft(), self.now)
        self._settle()

    def start_bindings(self, most=1000):
        while len(self.bindings) < most and (assignment := self.core.gate.next_binding(self.now)):
            self.on_binding(self.pod_of(assignment.record), assignment.record.node)
            self.bindings.append((assignment, assignment.record.node))
        self._settle()

    def end_binding(self, index=0, outcome="bound"):
        assignment, node = self.bindings.pop(index)
        pod = self.pod_of(assignment.record)
        if pod is None or "nodeName" in pod["spec"] or "deletionTimestamp" in pod["metadata"]:
            return
        if outcome == "bound":
            self.core.gate.bound(assignment.record)
            self.bind(pod, node)
        else:
            getattr(self.core.gate, outcome)(assignment, "no", self.now)
            self._settle()

    def do_chores(self):
        books = self.core.books
        while books.chores:
            chore, record = books.chores.pop()
            if (pod := self.pod_of(record)) and chore is Chore.DELETE and record.doom:
                mark = {"type": "DisruptionTarget", "status": "True", "reason": DISRUPTION_REASON}
                pod["status"] = {"conditions": [mark | {"message": f"placement-worker: {record.doom}"}]}
                self.terminate(pod)
        while books.reports:
            _, record = books.reports.pop()
            if record.refusal:
                self.marks[record.pod.metadata.uid] = record.refusal

    def wait(self, seconds):
        self.now += seconds
        self.core.advance(self.now)
        self._settle()

    def run(self, seconds=3):
        """Everything flows, for this long."""
        for _ in range(int(seconds)):
            for _ in range(1000):
                self.apply(), self.hear(), self.start_bindings(), self.do_chores()
                if not (self.events or self.bindings):
                    break
                while self.bindings:
                    self.end_binding()
            else:
                raise AssertionError("the bridge never comes to rest")
            self.wait(1)

    def pod_of(self, record):
        pod = self.pods.get(record.pod.metadata.name)
        return pod if pod and pod["metadata"]["uid"] == record.pod.metadata.uid else None

    def where(self, *names):
        return [self.pods[name]["spec"].get("nodeName") for name in names]

    def terminating(self):
        return sorted(name for name, pod in self.pods.items() if "deletionTimestamp" in pod["metadata"])

    def _settle(self):
        self.events += self.core.settle(self.now)

    def _table(self, each):
        return self.nodes if each["kind"] == "Node" else self.pods


def _typed(each):
    return msgspec.convert(each, _KINDS[each["kind"]])
