"""Everything that one cell knows, and the steps of a task's life, which keep its parts in agreement.

arrive ─▶ waiting ─▶ placed ─▶ released ─────────────▶ ended ─▶ forgotten
             │          └────▶ evicted ─▶ stopping       ▲
             └───────────────▶ failed ───────────────────┘
"""

from typing import Any

from msgspec import Struct, structs

from placement_worker.cluster.cluster import Cluster
from placement_worker.cluster.task import NEVER, Task, Terms
from placement_worker.engine.agenda import Agenda
from placement_worker.engine.context import Context
from placement_worker.engine.gangs import Gangs
from placement_worker.engine.ledger import Ledger
from placement_worker.engine.memory import EndedAttempts, Failures, RemovedNodes
from placement_worker.engine.reservations import Reservations
from placement_worker.engine.sleepers import Sleepers
from placement_worker.engine.stopping import Stop, Stopping
from placement_worker.engine.timers import Timers
from placement_worker.events.decisions import EvictionReason, Explanation, FailureReason
from placement_worker.events.model import Outcome, Policy, Strategy, TaskAdopt, TaskRef
from placement_worker.rules.chooser import Chooser
from placement_worker.rules.defrag.history import History
from placement_worker.rules.defrag.strategy import Defrag


class Settling(Struct, frozen=True, array_like=True):
    """A node event whose evictions and adoptions are not all made yet."""

    node: str
    removed: bool = False
    lost_gpus: bool = False
    shrunk_pools: tuple[str, ...] = ()


class CellState:
    def __init__(self, name: str, context: Context, defaults: Policy, strategy: Strategy | None) -> None:
        self.name = name
        self.context = context
        self.ledger = Ledger(name, context)
        changed = self.changed = self.ledger.changed

        self.policy = defaults
        self.overrides: dict[str, Any] = {}  # the fields that events have set; the rest follow the configuration
        self._forced = {} if strategy is None else {"strategy": strategy}

        self.cluster = Cluster(defaults.weights)
        self.defrag = Defrag(self.cluster, History(changed.mix))
        self.chooser = Chooser(self.cluster, self.defrag, defaults)
        self.settling: Settling | None = None

        self.arrivals = 0
        self.waiting: dict[str, Task] = {}  # a task has at most one waiting attempt, and one placed
        self.by_key: dict[int, Task] = {}
        self.adoptions: dict[str, dict[int, Task]] = {}  # those that wait, by node
        self.agenda = Agenda()
        self.timers: Timers[int] = Timers()
        self.parked: dict[int, None] = {}  # at their last round while expiry was on hold
        self.sleepers = Sleepers(self.agenda)
        self.gangs = Gangs()
        self.reservations = Reservations(self.cluster, self.agenda, self.sleepers, changed)

        self.stopping = Stopping(self.cluster, self.sleepers, changed, defaults.stop_grace)
        self.ended = EndedAttempts(changed)
        self.removed = RemovedNodes(changed)
        self.failures = Failures(changed)
        self.set_policy({})

    def set_policy(self, changes: dict[str, Any]) -> None:
        self.overrides |= changes
        policy = self.policy = structs.replace(self.policy, **(changes | self._forced))
        self.terms = Terms(policy.max_rounds, policy.retry_interval, policy.reserve_after)
        self.chooser.set_policy(policy)
        self.stopping.set_grace(policy.stop_grace, self.context.now)

    @property
    def horizon(self) -> int:
        """Endings and removals up to this time are forgotten."""
        return -NEVER if self.context.hold else self.context.now - self.policy.dedupe_window

    def start_waiting(self, task: Task) -> None:
        request = task.request
        self.waiting[request.task] = self.by_key[task.key] = task
        self.agenda.next_round.append(task.key)
        self.changed.tasks[request.task] = None
        if type(request) is TaskAdopt:
            self.adoptions.setdefault(request.node, {})[task.key] = task
        elif request.gang is not None:
            self.gangs.add_waiting(task)

    def stop_waiting(self, task: Task) -> None:
        request, key = task.request, task.key
        del self.waiting[request.task], self.by_key[key]
        if task.announced:  # only then has it slept
            self.sleepers.leave(key)
            self.timers.set(key, NEVER)
            self.parked.pop(key, None)
        if task.reserved is not None:
            self.reservations.drop(self.cluster.claims.by_row[self.cluster.nodes[task.reserved].row].holder)
        if type(request) is TaskAdopt:
            del self.adoptions[request.node][key]
            if not self.adoptions[request.node]:
                del self.adoptions[request.node]
        elif request.gang is not None:
            self.gangs.remove_waiting(task)

    def fail(self, task: Task, reason: FailureReason, message: str, explanation: Explanation | None = None) -> None:
        self.stop_waiting(task)
        self.ledger.failed(task, reason, message, explanation)
        self.ended.add(task.request.task, task.request.attempt, self.context.now)

    def fail_gang_mates(self, failed: Task) -> None:
        if (roster := self.gangs.waits_in(failed)) is not None:
            for mate in list(roster.waiting.values()):
                self.fail(mate, "gang_failed", f"Task {failed.request.task} of its gang failed.")

    def assigned(self, task: Task) -> None:
        """The task is already on its node."""
        node, stopping = self.cluster.at_row[task.row], self.stopping.by_node
        assert node is not None
        self.ledger.assigned(task, node, tuple(stopping[node.id]) if node.id in stopping else ())
        self.placed(task)

    def placed(self, task: Task) -> None:
        """The task's assignment or adoption has just been published."""
        task.order = self.ledger.seq
        if task.request.gang is not None:
            self.gangs.add_placed(task)
        if self.sleepers.job_watchers:
            self.sleepers.task_placed(task.request)

    def release(self, task: Task, outcome: Outcome) -> None:
        node = self.cluster.node_at(task.row)
        self.cluster.book(task, -1)
        self.ledger.released(task, node, outcome)
        self._left(task)
        if outcome == "failed" and task.request.job is not None:
            self.failures.add(task.request.job, node.id, self.context.now)

    def evict(self, task: Task, reason: EvictionReason, by: TaskRef | None = None) -> None:
        self.cluster.book(task, -1)
        self.evicted(task, reason, by)

    def evicted(self, task: Task, reason: EvictionReason, by: TaskRef | None) -> None:
        """The task is already off its node."""
        node = self.cluster.node_at(task.row)
        self.ledger.evicted(task, node, reason, by)
        self._left(task)
        if self.policy.stop_grace or reason in ("node_down", "node_removed"):  # else its grace is over already
            self.stopping.add(task.ref, Stop(node.id, self.context.now, self.ledger.seq, task.held_ports))

    def _left(self, task: Task) -> None:
        request = task.request
        self.ended.add(request.task, request.attempt, self.context.now)
        self.sleepers.task_left(request, self.cluster.node_at(task.row))
        if request.gang is not None:
            self.gangs.remove_placed(task)

    def regroup(self) -> None:
        """Act on changes to gangs. It runs once a step is over, so that a member's swap isn't taken for a loss."""
        for roster, waiting_changed in self.gangs.touched.items():
            was_complete = roster.complete
            roster.complete = bool(roster.waiting) and roster.count >= roster.size
            if roster.holder is not None and (waiting_changed or not roster.complete):
                self.reservations.drop(roster.holder)
                roster.holder = None
            if roster.complete:
                self.agenda.wake(roster.first.key)
            elif was_complete:
                for member in roster.waiting.values():
                    member.first_try = None
                    self.changed.tasks[member.request.task] = None
                self.agenda.wake_all([member.key for member in roster.waiting.values()])
            if not roster.waiting and not roster.placed:
                del self.gangs.rosters[roster.identity]
        self.gangs.touched.clear()
