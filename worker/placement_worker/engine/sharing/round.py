"""A round in a shared cell: the best turn that could change anything is taken, until there is none."""

from msgspec import structs

from placement_worker.cluster.task import Cycle, Task
from placement_worker.engine.scheduling.advice import Advisor
from placement_worker.engine.scheduling.cycle import Scheduler
from placement_worker.engine.scheduling.diagnosis import Diagnoser
from placement_worker.engine.scheduling.plan import Plan
from placement_worker.engine.scheduling.round import IDLE_CYCLE_WORK
from placement_worker.engine.sharing.suspects import Suspects
from placement_worker.engine.sharing.turns import Turns
from placement_worker.engine.state.cell_state import CellState
from placement_worker.engine.state.units import Unit
from placement_worker.events.model import DEFAULT_QUEUE
from placement_worker.queues.tree import QueueTree
from placement_worker.rules.registry import job_that_matters
from placement_worker.rules.rule import Change


class SharedRounds:
    """It keeps no place in the queue, so it can stop after any task, and be made anew from the state at any time."""

    is_repeating = False

    def __init__(self, state: CellState, scheduler: Scheduler, diagnoser: Diagnoser, advisor: Advisor) -> None:
        self._advisor = advisor
        self._state, self._queue, self._scheduler, self._diagnoser = state, state.queue, scheduler, diagnoser
        self._tree: QueueTree | None = None

    def begin(self) -> None:
        if not self._state.context.hold:
            self._queue.activate_overdue()
        self._queue.active.in_shared_round = True

    def proceed(self) -> None:
        """Go on until the round is over or the step's budget is spent."""
        state, queue, context = self._state, self._queue, self._state.context
        state.cluster.trim()
        queue.active.next_round += queue.timers.pop_due(context.now)
        while state.lingering.earliest_end <= context.now and not context.hold and state.tree is not None:
            state.tree.linger(state.lingering.pop(), False)
        with Plan(state) as plan:
            while context.work < context.work_limit and context.weight < context.weight_limit:
                if (task := self._next()) is None:
                    if self._advisor.run():
                        self._end()
                    return
                self._take_turn(plan, task)
                if context.interrupt is not None and context.interrupt():
                    context.work_limit = context.work

    def cut_short(self) -> None:
        self._queue.active.end_round()
        self._state.decisions.close_round()

    def cycle(self, task: Task, now: int) -> Cycle:
        """How the cell looks from this task's turn."""
        self.catch_up()
        return self._turns.cycle(task, now)

    def _next(self) -> Task | None:
        self.catch_up()
        if (task := self._turns.first_expired()) is not None:
            return task
        turn, task = self._turns.first_due()
        return self._suspects.first(turn) or task or self._turns.first_other()

    def _take_turn(self, plan: Plan, task: Task) -> None:
        state, unschedulable = self._state, self._queue.unschedulable
        before = state.decisions.seq, state.reservations.generation
        self._turns.clear_due(task)
        cycle = self._turns.cycle(task, state.context.now)
        if self._follows_stuck(task):
            cycle = structs.replace(cycle, is_futile=True)
        self._scheduler.schedule(plan, task, cycle)
        if (found := unschedulable.class_of.get(task)) is not None:
            self._suspects.note_stuck(found, task)
            if found.first is task and not state.gangs.touched:
                self._suspects.note_miss(found, cycle)
        if state.gangs.touched:
            state.review_gangs()
        if (state.decisions.seq, state.reservations.generation) != before:
            unschedulable.notify(Change.EVERY_ROUND)
        if state.decisions.seq == before[0]:
            state.context.work += IDLE_CYCLE_WORK

    def _follows_stuck(self, task: Task) -> bool:
        """The first of its shape has an earlier turn, so it would have gone first if anything could have helped it."""
        if (shape := self._turns.shape_of.get(task)) is None or (first := shape.tasks[0]) is task:
            return False
        ahead, request, shuns = first.request, task.request, self._state.cluster.shuns
        return (
            first in self._queue.unschedulable.class_of
            and first.arrived_at <= task.arrived_at
            and request.gang is None
            and ahead.preferred_node is None
            and job_that_matters(ahead, shuns) in (None, request.job)
        )

    def catch_up(self) -> None:
        """Take in the nodes that have changed, and the tasks that have left or been activated."""
        queue, tree = self._queue, self._state.current_tree()
        if tree is not self._tree:
            self._start_over(tree)
        if queue.departed:
            for task in queue.departed:
                self._turns.unfile(task)
            queue.departed.clear()
        while True:
            tasks, queue.active.next_round = queue.active.next_round, []
            for task in tasks:
                if queue.waiting.get(task.request.task) is task:
                    self._activate(task)
            self._turns.settle()
            if not queue.active.next_round:
                return

    def _start_over(self, tree: QueueTree) -> None:
        self._tree = tree
        self._turns = Turns(self._state, tree, self._diagnoser)
        self._suspects = Suspects(self._state, tree, self._turns)
        for task in self._queue.waiting.values():
            self._queue.unschedulable.remove(task)
        self._queue.active.next_round = list(self._queue.waiting.values())

    def _activate(self, task: Task) -> None:
        state, request = self._state, task.request
        unit, found = self._turns.file(task), self._queue.unschedulable.class_of.get(task)
        gang = state.gangs.waits_in(task)
        if gang is not None and gang.needs and task in gang.needed:
            if unit is not None:  # the first member has the turn for all
                self._turns.set_due(task, unit.deadline)
        elif (
            found is None
            or gang is not None
            or request.preferred_node is not None
            or state.context.now >= min(task.deadline, task.last_round_at)
        ):
            self._turns.set_due(task, task.deadline)
        else:  # what it has now waited long enough for, those ahead of it in its class have had already
            own = Unit([task])
            own.start()
            self._queue.timers.set(task, state.next_time(own))
            if found.first is task:
                self._suspects.insist(found)

    def _end(self) -> None:
        state, tree = self._state, self._state.tree
        self.cut_short()
        assert tree is not None
        if not (tree.policy.queues or self._queue.waiting) and tree.by_name.keys() <= {DEFAULT_QUEUE}:
            state.stop_sharing()
            self._tree = None
