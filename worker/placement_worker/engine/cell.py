"""One cell at work: it applies events, finishes what they set off, runs rounds, and forgets what is old."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from placement_worker.cluster.task import NEVER, Cycle, Task
from placement_worker.engine.handlers import leases, moves, nodes, policy, tasks, updates
from placement_worker.engine.scheduling.advice import Advisor
from placement_worker.engine.scheduling.cycle import Scheduler
from placement_worker.engine.scheduling.diagnosis import Diagnoser
from placement_worker.engine.scheduling.round import RoundRunner
from placement_worker.engine.sharing.round import SharedRounds
from placement_worker.engine.state.cell_state import CellState
from placement_worker.engine.state.failures import FAILURE_WINDOW
from placement_worker.engine.store.cell_store import CellStore
from placement_worker.events.model import (
    SECOND,
    InputEvent,
    MoveRequest,
    NodeRemove,
    NodeUpdate,
    PolicyUpdate,
    TaskAdopt,
    TaskRelease,
    TaskRequest,
    TaskUpdate,
)
from placement_worker.events.rejection import Rejection

_FORGET_EVERY = 10 * SECOND  # so that an idle cell doesn't wake once for each thing that it forgets

_HANDLERS: dict[type, Callable[[CellState, Any, str | None], bool]] = {
    TaskRequest: tasks.apply_request,
    TaskAdopt: tasks.apply_request,
    TaskRelease: tasks.apply_release,
    TaskUpdate: updates.apply_update,
    MoveRequest: moves.apply_request,
    NodeUpdate: nodes.apply_update,
    NodeRemove: nodes.apply_removal,
    PolicyUpdate: policy.apply_update,
}


class Cell:
    def __init__(self, store: CellStore) -> None:
        self.store = store
        self.state = state = store.state
        self.diagnoser = Diagnoser(state)
        self.noted = False  # the engine has it down as due and as changed
        scheduler, advisor = Scheduler(state, self.diagnoser), Advisor(state)
        self._plain_rounds, self._shared_rounds = (
            RoundRunner(state, scheduler, advisor),
            SharedRounds(state, scheduler, self.diagnoser, advisor),
        )
        self._node_event: Iterator[None] | None = None

    @property
    def _rounds(self) -> RoundRunner | SharedRounds:
        return self._plain_rounds if self.state.tree is None else self._shared_rounds

    def cycle(self, task: Task, now: int) -> Cycle:
        """How the cell looks from this waiting task's turn."""
        return Cycle(now, task.position) if self.state.tree is None else self._shared_rounds.cycle(task, now)

    def catch_up(self) -> None:
        """Bring the queues up to date with the nodes."""
        if self.state.tree is not None:
            self._shared_rounds.catch_up()

    @property
    def busy(self) -> bool:
        return self.state.nodes.unfinished is not None or self.state.queue.active.in_round

    def apply(self, event: InputEvent, trace: str | None) -> None:
        """Apply the event, or raise `Rejection` and change nothing. A node event may be left unfinished."""
        state, changed = self.state, False
        state.decisions.snapshot += 1  # first, as the event's own decisions carry the new number
        try:
            changed = _HANDLERS[type(event)](state, event, trace)
        finally:
            if not changed:
                state.decisions.snapshot -= 1
        if state.gangs.touched:
            state.review_gangs()

    def apply_like(self, model: TaskRequest, events: Iterable[object]) -> int:
        count = tasks.apply_like(self.state, model, events)
        self.state.decisions.snapshot += count
        self.state.context.weight += count
        return count

    def refuse(self, rejection: Rejection, trace: str | None) -> None:
        tasks.answer_invalid(self.state, rejection, trace)

    def finish_node_event(self) -> None:
        """Go on with it until it is done or the step's budget is spent."""
        state = self.state
        if state.nodes.unfinished is None:
            return
        if self._node_event is None:
            self._node_event = nodes.finish(state, state.nodes.unfinished)
        for _ in self._node_event:
            state.review_gangs()
            if state.context.allowance <= 0:
                return
        state.nodes.unfinished = self._node_event = None

    def run(self) -> None:
        """Start a round, or go on with one."""
        state, context = self.state, self.state.context
        if state.stopping.timers.earliest <= context.now:
            context.spend(state.stopping.expire(context.now, max(1, context.allowance)))
            if state.stopping.timers.earliest <= context.now:
                return
        if not state.queue.active.in_round:
            if (state.leases.are_stale or self._next_lapse != NEVER) and not self._lapse():
                return
            while state.cluster.promises.earliest <= context.now and not context.hold:
                state.evict(state.cluster.placed[state.cluster.promises.first], "runtime_exceeded")
                state.review_gangs()
                if context.allowance <= 0 and state.cluster.promises.earliest <= context.now:
                    return
            self._rounds.begin()
        self._rounds.proceed()

    def _lapse(self) -> bool:
        """False if the step's budget is spent first."""
        state = self.state
        while True:
            leases.lapse(state)
            self.finish_node_event()
            if state.nodes.unfinished is None and state.leases.earliest > state.context.leases_until:
                moves.lapse(state)
                return self._next_lapse > state.context.leases_until
            if state.nodes.unfinished is not None or state.context.allowance <= 0:
                return False

    @property
    def is_repeating(self) -> bool:
        return self._rounds.is_repeating

    def cut_round_short(self) -> None:
        self._rounds.cut_short()

    def forget(self) -> None:
        state, context = self.state, self.state.context
        for memory, horizon in (
            (state.ended, context.now - state.window.kept_for),
            (state.nodes.removed, context.now - state.window.kept_for),
            (state.failures, context.now - FAILURE_WINDOW),
        ):
            context.spend(memory.sweep(horizon, context.allowance))

    def forget_all(self) -> None:
        state = self.state
        for memory in (state.ended, state.nodes.removed, state.failures):
            state.context.spend(memory.sweep(NEVER - 1, NEVER))

    @property
    def next_round_at(self) -> int:
        state, expiry = self.state, self._next_expiry
        if state.context.hold and expiry <= state.context.now:  # the input that is still to come may forestall it
            expiry = NEVER
        if (lapse := self._next_lapse) <= state.context.now and self.awaits_input:
            lapse = NEVER
        return min(state.queue.timers.earliest, state.stopping.timers.earliest, expiry, lapse)

    @property
    def _next_lapse(self) -> int:
        leases, disruptions = self.state.leases, self.state.disruptions
        return min(leases.earliest, disruptions.timers.earliest) if leases.leased or disruptions.open else NEVER

    @property
    def awaits_input(self) -> bool:
        """A lease or some advice is due to lapse, once it is certain that no input is unread."""
        context, earliest = self.state.context, self._next_lapse
        return earliest <= context.now and earliest > context.leases_until

    @property
    def _next_expiry(self) -> int:
        return min(self.state.cluster.promises.earliest, self.state.lingering.earliest_end)

    @property
    def is_overdue(self) -> bool:
        """It has tasks to fail or evict as soon as expiry is not on hold."""
        return bool(self.state.queue.overdue) or self._next_expiry <= self.state.context.now

    @property
    def next_forgetting_at(self) -> int:
        state = self.state
        time = min(
            min(state.ended.oldest, state.nodes.removed.oldest) + state.window.kept_for,
            state.failures.oldest + FAILURE_WINDOW,
        )
        return NEVER if time >= NEVER else time + -time % _FORGET_EVERY
