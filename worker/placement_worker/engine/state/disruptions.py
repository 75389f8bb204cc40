"""The tasks that count against their group's `max_disrupted`.

placed ─▶ advised ─▶ replaced ─▶ released
   │         ├─────▶ ended ─▶ its group gains a task
   │         └─────▶ lapsed
   └───────────────▶ replaced
"""

from collections import Counter
from typing import Literal, TypeAlias, TypeVar

from msgspec import Struct, structs

from placement_worker.cluster.cluster import Cluster
from placement_worker.cluster.task import NEVER, Task
from placement_worker.engine.queue.scheduling_queue import SchedulingQueue
from placement_worker.engine.queue.timers import Timers
from placement_worker.engine.state.changes import Changed
from placement_worker.engine.state.reservations import Reservations
from placement_worker.engine.state.stopping import Stop, StoppingTasks
from placement_worker.events.model import TaskRef, TaskRequest
from placement_worker.rules.rule import Change

K = TypeVar("K")
Budget: TypeAlias = tuple[str | None, str]
"""A job and a group; or, for a task without a job, None and its id."""


def budget_of(request: TaskRequest) -> Budget:
    return (None, request.task) if request.job is None else (request.job, request.spec.group)


class Disruption(Struct, eq=False):
    ref: TaskRef
    budget: Budget
    node: str
    phase: Literal["advised", "ended", "replaced", "lapsed"]  # a lapsed one only puts its task last in a drain
    time: int  # at which it was advised, or lapsed
    seq: int  # of the decision that began it
    head: TaskRef  # the latest of the tasks that have replaced it in turn, which all count as one; at first, itself
    to: str | None = None
    task: Task | None = None  # as it was placed, if it has ended or keeps its room
    held: Stop | None = None  # under `start_first` it keeps its room, and no assignment waits for it


class Disruptions:
    def __init__(
        self,
        cluster: Cluster,
        queue: SchedulingQueue,
        reservations: Reservations,
        stopping: StoppingTasks,
        changed: Changed,
        timeout: int,
    ) -> None:
        self.by_ref: dict[TaskRef, Disruption] = {}
        self.by_node: dict[str, dict[Disruption, None]] = {}
        self.open: dict[Disruption, None] = {}  # advice
        self.timers: Timers[Disruption] = Timers()
        self._heads: dict[Budget, Counter[TaskRef]] = {}
        self._by_head: dict[TaskRef, dict[Disruption, None]] = {}
        self._ended: dict[Budget, dict[Disruption, None]] = {}
        self._open_by_task: dict[str, dict[Disruption, None]] = {}
        self._cluster, self._queue, self._reservations, self._stopping = cluster, queue, reservations, stopping
        self._changed, self._timeout = changed, timeout

    # Questions

    def count(self, budget: Budget) -> int:
        return len(self._heads.get(budget, ()))

    def holds_back(self, request: TaskRequest, old: Task) -> bool:
        """Whether the request must wait before it replaces this placed task."""
        most = request.spec.max_disrupted
        return most is not None and old.ref not in self._by_head and self.count(budget_of(old.request)) >= most

    def advice_for(self, task: Task) -> Disruption | None:
        known = self.by_ref.get(task.ref) if self.open else None
        return known if known in self.open else None

    def keeps_room(self, ref: TaskRef) -> bool:
        return ref in self.by_ref and self.by_ref[ref].held is not None

    # Changes

    def advise(self, task: Task, to: str, now: int, seq: int) -> None:
        node = self._cluster.node_at(task.row).id
        self.add(Disruption(task.ref, budget_of(task.request), node, "advised", now, seq, task.ref, to))

    def task_replaced(self, old: Task, new: TaskRequest, stop: Stop) -> bool:
        """Whether that leaves it disrupted, and so stopping until it is released."""
        head, handover = TaskRef(new.task, new.attempt), new.spec.handover
        is_disrupted = bool(handover or (new.spec.max_disrupted and type(new) is TaskRequest) or self.advice_for(old))
        if (own := self.by_ref.get(old.ref)) is not None:
            self.remove(own)
        for earlier in list(self._by_head.get(old.ref, ())):
            self.add(structs.replace(earlier, head=head))
        if is_disrupted:
            replaced = Disruption(old.ref, budget_of(old.request), stop.node, "replaced", stop.time, stop.seq, head)
            if handover == "start_first":  # the plan has left its room booked
                replaced.task, replaced.held = old, stop
            else:
                self._stopping.add(old.ref, structs.replace(stop, pinned=True))
            self.add(replaced)
        return is_disrupted

    def task_ended(self, task: Task) -> None:
        """It has left its node, and nothing has replaced it."""
        if (own := self.by_ref.get(task.ref)) is not None:
            self.remove(own)
            if own.phase == "advised":
                self.add(structs.replace(own, phase="ended", task=task))

    def task_placed(self, request: TaskRequest) -> None:
        for each in list(self._ended.get(budget_of(request), ())):
            self.remove(each)

    def task_released(self, ref: TaskRef) -> None:
        """Of a task that is stopping."""
        if (known := self.by_ref.get(ref)) is not None and known.phase == "replaced":
            self.remove(known)
            self._free_room(known)

    def node_gone(self, node_id: str) -> None:
        """Its replaced tasks may still run, so they go on as any stopping task."""
        for each in list(self.by_node.get(node_id, ())):
            self.remove(each)
            self._free_room(each)
            if each.phase == "replaced" and (stop := each.held or self._stopping.by_task.get(each.ref)):
                self._stopping.unpin(each.ref, structs.replace(stop, pinned=False))

    def lapse(self, advice: Disruption, now: int) -> None:
        self.remove(advice)
        if advice.phase == "advised" and self._cluster.nodes[advice.node].state == "draining":
            self.add(structs.replace(advice, phase="lapsed", time=now, to=None))

    def replacement_changed(self, request: TaskRequest) -> None:
        """The request has begun to wait, or no longer does."""
        for task_id in (request.task, request.replaces.task if request.replaces else request.task):
            for advice in self._open_by_task.get(task_id, ()):
                self._time(advice)

    def set_timeout(self, timeout: int) -> None:
        if timeout != self._timeout:
            self._timeout = timeout
            for advice in self.open:
                self._time(advice)

    def add(self, new: Disruption) -> None:
        """In place of any other of that task."""
        if new.ref in self.by_ref:
            self.remove(self.by_ref[new.ref])
        self.by_ref[new.ref] = new
        self._index(new, 1)
        if new.phase in ("advised", "ended"):
            self.open[new] = None
            self._time(new)

    def remove(self, old: Disruption) -> None:
        del self.by_ref[old.ref]
        self._index(old, -1)
        self.open.pop(old, None)
        self.timers.set(old, NEVER)

    def _index(self, each: Disruption, sign: int) -> None:
        self._changed.disruptions[each.ref.task, each.ref.attempt] = None
        _file(self.by_node, each.node, each, sign)
        if each.phase == "lapsed":
            return
        _file(self._by_head, each.head, each, sign)
        if each.phase != "replaced":
            _file(self._open_by_task, each.ref.task, each, sign)
        if each.phase == "ended":
            _file(self._ended, each.budget, each, sign)
        heads = self._heads.setdefault(each.budget, Counter())
        heads[each.head] += sign
        if not heads[each.head]:
            del heads[each.head]
        if not heads:
            del self._heads[each.budget]
        self._queue.unschedulable.notify((Change.BUDGET, each.budget if sign < 0 else None))

    def _time(self, advice: Disruption) -> None:
        runs = self._timeout and not self._queue.replacing(advice.ref)
        self.timers.set(advice, advice.time + self._timeout if runs else NEVER)

    def _free_room(self, each: Disruption) -> None:
        if each.held is not None and each.task is not None:
            self._cluster.book(each.task, -1, room_only=True)
            self._queue.unschedulable.room_freed(self._cluster.node_at(each.task.row))
            self._reservations.node_changed(each.task.row)


def _file(index: dict[K, dict[Disruption, None]], key: K, each: Disruption, sign: int) -> None:
    if sign > 0:
        index.setdefault(key, {})[each] = None
    else:
        del index[key][each]
        if not index[key]:
            del index[key]
