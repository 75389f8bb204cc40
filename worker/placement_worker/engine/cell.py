"""One cell at work: it applies events, finishes what they set off, runs rounds, and forgets what is old."""

from collections.abc import Callable, Iterator
from typing import Any

from placement_worker.cluster.task import NEVER
from placement_worker.engine import node_events, task_events
from placement_worker.engine.memory import FAILURE_WINDOW
from placement_worker.engine.rounds import Rounds
from placement_worker.engine.sleepers import ANY_NODE
from placement_worker.engine.state import CellState
from placement_worker.events.model import (
    SECOND,
    NodeRemove,
    NodeUpdate,
    PolicyUpdate,
    TaskAdopt,
    TaskRelease,
    TaskRequest,
)

_FORGET_EVERY = 10 * SECOND  # so that an idle cell doesn't wake once for each thing that it forgets


def apply_policy(state: CellState, update: PolicyUpdate, trace: str | None) -> None:
    before = state.policy
    if update.changes.get("dedupe_window", 0) > before.dedupe_window:  # a longer window brings nothing back
        state.ended.forget(state.horizon, NEVER)
        state.removed.forget(state.horizon, NEVER)
    state.ledger.snapshot += 1
    state.changed.policy = True
    state.set_policy(update.changes)
    if state.policy.roles != before.roles:
        state.sleepers.wake_everyone()
    state.sleepers.notify(ANY_NODE)


APPLY: dict[type, Callable[[CellState, Any, str | None], None]] = {
    TaskRequest: task_events.apply_request,
    TaskAdopt: task_events.apply_request,
    TaskRelease: task_events.apply_release,
    NodeUpdate: node_events.apply_update,
    NodeRemove: node_events.apply_removal,
    PolicyUpdate: apply_policy,
}


class Cell:
    def __init__(self, state: CellState) -> None:
        self.state = state
        self.rounds = Rounds(state)
        self.noted = False  # the engine has it down as due and as changed
        self.stored: object = None  # its counters as last written to the changelog
        self._settling: Iterator[None] | None = None

    @property
    def busy(self) -> bool:
        return self.state.settling is not None or self.state.agenda.in_round

    def settle(self, limit: int) -> None:
        state = self.state
        if state.settling is None:
            return
        if self._settling is None:
            self._settling = node_events.settle(state, state.settling)
        for _ in self._settling:
            state.regroup()
            if state.context.weight >= limit:
                return
        state.settling = self._settling = None

    def run(self, limit: int) -> int:
        """Start a round or carry on with one. Returns what is left of the limit on the output's weight."""
        state, context = self.state, self.state.context
        if state.stopping.timers.earliest <= context.now:
            context.weight += state.stopping.expire(context.now, max(1, limit - context.weight))
            if state.stopping.timers.earliest <= context.now:
                return context.weight
        if not state.agenda.in_round:
            self.rounds.begin()
        return self.rounds.proceed(limit)

    def forget(self, limit: int) -> None:
        state, context = self.state, self.state.context
        for memory, horizon in (
            (state.ended, state.horizon),
            (state.removed, state.horizon),
            (state.failures, context.now - FAILURE_WINDOW),
        ):
            context.weight += memory.forget(horizon, limit - context.weight)

    @property
    def next_round_at(self) -> int:
        return min(self.state.timers.earliest, self.state.stopping.timers.earliest)

    @property
    def next_forgetting_at(self) -> int:
        state = self.state
        time = min(
            min(state.ended.oldest, state.removed.oldest) + state.policy.dedupe_window,
            state.failures.oldest + FAILURE_WINDOW,
        )
        return NEVER if time >= NEVER else time + -time % _FORGET_EVERY

    @property
    def is_empty(self) -> bool:
        """Nothing is left of it but its counters."""
        state = self.state
        return not (
            state.cluster.nodes
            or state.waiting
            or state.overrides
            or state.ended.by_task
            or state.removed.by_node
            or state.stopping.by_task
            or state.failures.times
        )
