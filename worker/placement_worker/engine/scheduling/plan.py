"""Changes that are tried on the real cluster, and then committed or rolled back whole."""

from typing import Self, TypeAlias

from msgspec import Struct

from placement_worker.cluster import gpus
from placement_worker.cluster.columns import NO_ROW
from placement_worker.cluster.node import gpu_need
from placement_worker.cluster.task import NEVER, Cycle, Task
from placement_worker.engine.state.cell_state import CellState
from placement_worker.engine.state.stopping import reference_bytes
from placement_worker.engine.state.units import replaced_by
from placement_worker.events.decisions import EvictionReason
from placement_worker.events.model import TaskAdopt

Checkpoint: TypeAlias = tuple[int, int]


class Eviction(Struct, frozen=True, gc=False):
    task: Task
    reason: EvictionReason
    by: Task
    message: str | None

    @property
    def keeps_room(self) -> bool:
        return self.reason == "replaced" and self.by.request.spec.handover == "start_first"


class Plan(Struct, eq=False, gc=False):
    """Placing, adopting, reserving and explaining all go through one. Leaving its `with` undoes what is not committed.

    A plan only books and unbooks tasks. Nothing else in the cell hears of it before `commit`.
    """

    state: CellState
    assumed: list[Task] = []
    evictions: list[Eviction] = []
    ports_left: dict[int, list[int]] = {}  # by row: the ports of the tasks to be evicted

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        if self.assumed or self.evictions:
            self.rollback()

    def assume(self, task: Task) -> None:
        """Count the task as placed. Its row, GPUs, ports and pools are already chosen."""
        if max_runtime := task.request.spec.max_runtime:
            task.ends_at = self.state.context.now + max_runtime
        self.state.cluster.book(task, 1)
        self.assumed.append(task)

    def assume_regardless(self, task: Task, row: int) -> None:
        """Count the task as placed on this row, whether or not it fits."""
        node, request = self.state.cluster.node_at(row), task.request
        task.row, task.pooled = row, node.pooled(request)
        task.gpus = gpus.whatever_fits(node.gpu_free, gpu_need(request))
        if request.spec.ports:
            task.ports = node.book.choose(request.spec.ports, request.spec.static_ports, ())
        self.assume(task)

    def unassume(self, task: Task, reason: EvictionReason, by: Task, message: str | None = None) -> None:
        """Count a placed task as gone."""
        self.state.cluster.book(task, -1)
        self.evictions.append(eviction := Eviction(task, reason, by, message))
        if eviction.keeps_room:
            self.state.cluster.book(task, 1, room_only=True)
        if ports := task.held_ports:
            self.ports_left.setdefault(task.row, []).extend(ports)

    def lift(self, task: Task) -> None:
        """Count a placed task as gone, room and all, in a plan that is never committed."""
        self.unassume(task, "preempted", task)

    def preempt(self, victim: Task, by: Task, cycle: Cycle) -> None:
        reason, message = self.state.preemption.grounds(victim, by.request, cycle)
        self.unassume(victim, reason, by, message)

    def unassume_replaced(self, task: Task) -> None:
        for old in replaced_by(task.request, self.state.cluster.placed):
            self.unassume(old, "replaced", task)

    def checkpoint(self) -> Checkpoint:
        return len(self.assumed), len(self.evictions)

    def rollback(self, checkpoint: Checkpoint = (0, 0)) -> None:
        cluster = self.state.cluster
        while len(self.assumed) > checkpoint[0]:
            task = self.assumed.pop()
            cluster.book(task, -1)
            task.row, task.gpus, task.ports, task.pooled, task.ends_at = NO_ROW, (), (), (), NEVER
        while len(self.evictions) > checkpoint[1]:
            eviction = self.evictions.pop()
            task = eviction.task
            if eviction.keeps_room:
                cluster.book(task, -1, room_only=True)
            cluster.book(task, 1)
            if ports := task.held_ports:
                del self.ports_left[task.row][-len(ports) :]

    def oversize(self) -> str | None:
        """Why the plan's decisions would not fit in one record or one transaction, if they wouldn't."""
        state, limits = self.state, self.state.context.config.limits
        after = {task.row: state.stopping.bytes_on(state.cluster.node_at(task.row).id) for task in self.assumed}
        size = 0
        for eviction in self.evictions:
            size += _decision_bytes(eviction.task) + 3 * reference_bytes(eviction.by.ref) + len(eviction.message or "")
            if eviction.task.row in after and state.policy.current.stop_grace:
                after[eviction.task.row] += reference_bytes(eviction.task.ref)
        if max(after.values()) > limits.after_kib << 10:
            return f"It would start after so many tasks that naming them takes over {limits.after_kib >> 10:,} MiB."
        if size + sum(_decision_bytes(task) + after[task.row] for task in self.assumed) > limits.placement_kib << 10:
            counts = f"{len(self.assumed):,} assignment(s) and {len(self.evictions):,} eviction(s)"
            return f"Placing it would publish over {limits.placement_kib >> 10:,} MiB at once, in {counts}."
        return None

    def commit(self) -> None:
        """Publish the evictions, then the assignments."""
        state, assumed = self.state, self.assumed
        for task in assumed:
            if task.request.task in state.queue.waiting:  # an adoption may never have waited
                state.dequeue(task)
        if self.evictions:
            evictions, self.evictions, self.ports_left = self.evictions, [], {}
            for eviction in evictions:
                state.evict(eviction.task, eviction.reason, eviction.by.request, eviction.message)
        decisions, stopping = state.decisions, state.stopping.by_node
        for task in assumed:
            node = state.cluster.at_row[task.row]
            assert node is not None
            if type(task.request) is TaskAdopt:
                decisions.adopted(task, node)
            elif node.id in stopping or task.request.spec.handover:
                state.context.weight += state.stopping.bytes_on(node.id) >> 10
                decisions.assigned(task, node, state.stopping.after(task.request, node.id))
            else:
                decisions.assigned(task, node, ())
            state.bind(task, decisions.seq)
            if state.disruptions.by_ref:
                state.disruptions.task_placed(task.request)
            if state.queue.naming:
                state.wake_replacements(task)
        assumed.clear()


def _decision_bytes(task: Task) -> int:
    """About what a decision on this task adds to a transaction, its stored records included."""
    request = task.request
    return 512 + 3 * reference_bytes(task.ref) + 2 * len(request.metadata or b"") + 6 * len(task.held_ports)
