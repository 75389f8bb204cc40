"""The way into the core: changes in Kubernetes and decisions go in; events, bindings and chores come out."""

from collections.abc import Hashable

from msgspec.structs import replace

from placement_worker.bridge.core.batch import Batch
from placement_worker.bridge.core.books import Books, Chore, Record, Stage
from placement_worker.bridge.core.gate import Gate
from placement_worker.bridge.core.node_mirror import mirror_node
from placement_worker.bridge.core.pod_mirror import PodMirror
from placement_worker.cluster.selectors import Postings
from placement_worker.events import decisions
from placement_worker.events.model import InputEvent, TaskRef
from placement_worker.kubernetes import names
from placement_worker.kubernetes.objects import Namespace, Node, Object, PersistentVolume, PersistentVolumeClaim, Pod
from placement_worker.kubernetes.pods import Translator
from placement_worker.kubernetes.volumes import claims_of

EVICT_FOR_SECONDS = 300  # the default `move_timeout`; a drain then advises again

_FATAL = ("preempted", "reclaimed", "runtime_exceeded")


class Reconciler:
    """Call `settle` after `observe`, `hear` and the gate's calls, and before `gate.next_binding`."""

    def __init__(self, translator: Translator, cell: str) -> None:
        self.translator, self.cell = translator, cell
        self.books = Books()
        self.gate = Gate(self.books)
        self.first_attempt = 0  # for pods that are seen from now on
        self.changed_nodes: dict[str, Node | None] = {}
        self.batch = Batch()
        self._readers: Postings[Record] = Postings()  # by namespace, and by claim

    def observe(self, seen: Object, is_gone: bool = False) -> None:
        meta, storage = seen.metadata, self.translator.storage
        if isinstance(seen, Pod):
            self._observe_pod(seen, is_gone or seen.is_finished)
        elif isinstance(seen, Node):
            self.changed_nodes[meta.name] = None if is_gone else seen
        elif isinstance(seen, Namespace):
            before = self.translator.namespaces.pop(meta.name, None)
            if not is_gone:
                self.translator.namespaces[meta.name] = seen
            if before is None or before.metadata.labels != meta.labels:
                self.books.changed.add_all(self._readers.under([meta.name]))
        elif isinstance(seen, PersistentVolumeClaim):
            storage.put_claim(seen, is_gone)
            self.books.changed.add_all(self._readers.under([(meta.namespace, meta.name)]))
        elif isinstance(seen, PersistentVolume):
            storage.put_volume(seen, is_gone)
            self.books.changed.add_all(self._readers.under(storage.claims_on(meta.name)))

    def hear(self, decision: decisions.AnyDecision, now: float) -> None:
        if isinstance(decision, decisions.NodeStatus):
            return
        books, record = self.books, self.books.records.get(decision.task)
        ends = isinstance(decision, decisions.TaskFailed | decisions.TaskEvicted | decisions.TaskReleased)
        if record is None or record.sent is None or record.attempt != decision.attempt:
            if ends or isinstance(decision, decisions.TaskAssigned):
                self.gate.assignments.hear_of_withdrawn(TaskRef(decision.task, decision.attempt), not ends)
        elif ends:
            self._end(record, decision, now)
        elif isinstance(decision, decisions.TaskAssigned):
            self.gate.admit(record, decision, now)
        elif isinstance(decision, decisions.TaskWaiting) and record.stage is Stage.WAITING:
            books.refuse(record, decision.message)
            if record.splits_gang:
                self.gate.break_gang(record, now)
        elif isinstance(decision, decisions.TaskAdopted) or (
            isinstance(decision, decisions.TaskUpdated) and "labels" in decision.fields
        ):
            books.hear_echo(record, decision.seq)
        elif isinstance(decision, decisions.TaskMove):
            self.move(record, now)

    def move(self, record: Record, now: float) -> None:
        if record.stage is Stage.ASSIGNED:  # it needs only another node
            self.gate.recall(record, now)
        else:
            record.evict_until = now + EVICT_FOR_SECONDS
            self.books.chores.add((Chore.EVICT, record))

    def advance(self, now: float) -> None:
        """Bring up what was put off until now."""
        for agenda in (self.books.changed, self.books.chores, self.books.reports, self.gate.turns):
            agenda.advance(now)

    def settle(self, now: float) -> list[InputEvent]:
        """The events to send, in this order and after all earlier ones."""
        books, batch = self.books, self.batch
        if not (books.changed or self.changed_nodes or batch.releases):
            return []
        books.tick += 1
        for name, node in self.changed_nodes.items():
            mirror_node(books, self.cell, name, node, batch)
        self.changed_nodes, self.batch = {}, Batch()
        pods = PodMirror(books, self.gate, self.translator, self.cell, batch, now)
        while books.changed:
            pods.mirror(books.changed.pop())
        return batch.in_order()

    def _observe_pod(self, pod: Pod, is_gone: bool) -> None:
        books, task = self.books, names.task_id(pod)
        record = books.records.get(task)
        if record is None:
            if is_gone:
                return
            record = books.records[task] = Record(task, pod, self.first_attempt)
            self._readers.add(record, _read_by(pod))
        elif not is_gone and _bearing(record.pod) == _bearing(pod):
            record.pod = pod
            return
        record.pod, record.is_gone, record.not_before = pod, is_gone, 0
        books.changed.add(record)
        if is_gone:
            del books.records[task]
            self._readers.remove(record, _read_by(pod))
        elif pod.spec.node_name:
            books.occupy(record, pod.spec.node_name)

    def _end(self, record: Record, decision: decisions.Decision, now: float) -> None:
        record.has_ended = True
        self.books.changed.add(record)
        if isinstance(decision, decisions.TaskEvicted) and decision.reason in _FATAL:
            self.books.condemn(record, _why(decision), now)
        elif record.stage is Stage.BINDING:  # it can't be adopted until the call has ended
            self.books.unconfirmed[record] = None
        elif isinstance(decision, decisions.TaskFailed) and decision.reason not in ("cancelled", "gang_failed"):
            record.set_back(now, at_once=True)  # the policy may change, so it is asked for again
            self.books.refuse(record, decision.message)


def _read_by(pod: Pod) -> set[Hashable]:
    return {pod.metadata.namespace, *claims_of(pod)}


def _bearing(pod: Pod) -> tuple[object, ...]:
    """All that its translation reads. Most changes to a pod are to other parts of its status."""
    status = pod.status
    statuses = status.container_statuses, status.init_container_statuses, pod.condition("PodResizePending")
    return replace(pod.metadata, resource_version=""), pod.spec, statuses


def _why(eviction: decisions.TaskEvicted) -> str:
    if eviction.reason == "runtime_exceeded":
        return "it has run past its max_runtime"
    return eviction.message or f"{eviction.reason} by {eviction.by.task if eviction.by else 'another pod'}"
