"""A round: the waiting tasks take their turns in queue order. Those that nothing can have helped are passed over."""

from operator import attrgetter

import numpy as np

from placement_worker.cluster.columns import Column
from placement_worker.cluster.task import BACK, FRONT, Cycle, Position
from placement_worker.engine.queue.hints import QueueingHint, hints_for, roomy_rows
from placement_worker.engine.queue.unschedulable import NodeChanges
from placement_worker.engine.scheduling.advice import Advisor
from placement_worker.engine.scheduling.cycle import Scheduler
from placement_worker.engine.scheduling.plan import Plan
from placement_worker.engine.scheduling.run import RunPlacer
from placement_worker.engine.state.cell_state import CellState
from placement_worker.rules.rule import Change

IDLE_CYCLE_WORK = 4  # a cycle that publishes nothing has scanned the nodes, which takes longer than a placement
_NO_ROWS = np.zeros(0, np.intp)
_NEXT = attrgetter("next")


class RoundRunner:
    """Merges the active queue with the hints, and hands each task to the scheduler. It can stop after any task."""

    def __init__(self, state: CellState, scheduler: Scheduler, advisor: Advisor) -> None:
        self._advisor = advisor
        self._state, self._queue, self._scheduler = state, state.queue, scheduler
        self._runs = RunPlacer(state)
        self._hints: list[QueueingHint] = []
        self._freed: Column | None = _NO_ROWS  # those with new room, if there is at most one
        self._earlier = NodeChanges()  # from before this round; those made during it also count for the next
        self._began_at = (0, 0)
        self._cut_at = FRONT  # where the last round was cut short, if it was

    def begin(self) -> None:
        queue = self._queue
        self._began_at = self._progress()
        if not self._state.context.hold:
            queue.activate_overdue()
        self._earlier = queue.unschedulable.begin_round()
        queue.active.begin_round()

    def proceed(self) -> None:
        """Go on until the round is over or the step's budget is spent."""
        state, queue = self._state, self._queue
        context, unschedulable, decisions = state.context, queue.unschedulable, state.decisions
        pop, schedule, touched_gangs = queue.active.pop, self._scheduler.schedule, state.gangs.touched
        interrupt, place_run, has_room = context.interrupt, self._runs.place, True
        state.cluster.trim()
        if queue.timers.earliest <= context.now:
            queue.active.activate_all(queue.timers.pop_due(context.now))
        next_hint = self._next_hint()
        with Plan(state) as plan:
            while context.work < context.work_limit and context.weight < context.weight_limit:
                if unschedulable.has_news:
                    next_hint = self._renew_hints()
                if has_room and place_run(next_hint):
                    pass
                elif (task := pop(next_hint)) is not None:
                    seq = decisions.seq
                    schedule(plan, task, Cycle(context.now, task.position), self._freed)
                    has_room = task.order > 0  # after a miss, a run would only fail and leave it to the cycles
                    if touched_gangs:
                        state.review_gangs()
                    if decisions.seq == seq:
                        context.work += IDLE_CYCLE_WORK
                elif next_hint != BACK:
                    min(self._hints, key=_NEXT).advance()
                    next_hint = self._next_hint()
                    context.work += 1
                else:
                    if self._advisor.run():
                        self._cut_at = FRONT
                        self._end()
                    return
                if interrupt is not None and interrupt():
                    context.work_limit = context.work

    @property
    def is_repeating(self) -> bool:
        """The round has not yet got further than the one before it, which was cut short."""
        return self._cut_at != FRONT and self._queue.active.cursor <= self._cut_at

    def cut_short(self) -> None:
        """End the round here. The tasks and changes that it has not got to count for the next one."""
        unschedulable = self._queue.unschedulable
        unschedulable.node_changes = self._earlier | unschedulable.node_changes
        self._cut_at = self._queue.active.cursor
        self._queue.active.defer_rest()
        self._end()

    def _renew_hints(self) -> Position:
        state, unschedulable = self._state, self._queue.unschedulable
        unschedulable.has_news = False
        changes = self._earlier | unschedulable.node_changes
        roomy = roomy_rows(changes, state.cluster, unschedulable.table)
        self._freed = None if roomy is None or len(roomy) > 1 else np.array(roomy, np.intp)
        self._hints = hints_for(changes, roomy, state.cluster, state.selector, self._queue, state.context.now)
        return self._next_hint()

    def _next_hint(self) -> Position:
        """The position of the first unschedulable task that is still to be tested."""
        return min(map(_NEXT, self._hints)) if self._hints else BACK

    def _progress(self) -> tuple[int, int]:
        return self._state.decisions.seq, self._state.reservations.generation

    def _end(self) -> None:
        self._queue.active.end_round()
        self._hints, self._freed = [], _NO_ROWS
        if self._queue.unschedulable.class_of and self._progress() != self._began_at:
            self._queue.unschedulable.notify(Change.EVERY_ROUND)
        self._state.decisions.close_round()
