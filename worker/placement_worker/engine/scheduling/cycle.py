"""One scheduling cycle: a task, or a complete gang, is placed, fails, or is found unschedulable."""

from collections.abc import Sequence

from placement_worker.cluster.task import NEVER, Cycle, Task
from placement_worker.engine.queue.equivalence import HelpedBy
from placement_worker.engine.scheduling.diagnosis import Diagnoser
from placement_worker.engine.scheduling.gang import GangPlacer
from placement_worker.engine.scheduling.placement import TaskPlacer, held_out_for
from placement_worker.engine.scheduling.plan import Plan
from placement_worker.engine.scheduling.reservation import review_reservation
from placement_worker.engine.state.cell_state import CellState
from placement_worker.events.decisions import Explanation, FailureReason
from placement_worker.events.model import TaskRequest


class Scheduler:
    """Decides what becomes of a task whose turn has come. It relies on the placers for a place."""

    def __init__(self, state: CellState, diagnoser: Diagnoser) -> None:
        self._state, self._context, self._queue, self._diagnoser = state, state.context, state.queue, diagnoser
        self._placer = TaskPlacer(state)
        self._gang_placer = GangPlacer(state, self._placer)

    def schedule(self, plan: Plan, task: Task) -> None:
        """The plan must be empty, and is left so."""
        request, now = task.request, self._context.now
        cycle = Cycle(now, task.position)
        if request.gang is not None or type(request) is not TaskRequest:
            self._schedule_with_others(plan, task, cycle)
            return
        if request.attempt or request.replaces is not None:
            plan.unassume_replaced(task)
        if now >= task.deadline:
            self._fail(plan, [task], cycle)
            return
        if task.first_try is None:
            task.first_try = now  # a first try always publishes a decision, which stores this
        if not self._placer.place(plan, task, cycle):
            self._miss(plan, [task], cycle)
        elif plan.evictions:
            self._commit_if_it_fits(plan, [task])
        else:  # no node with over a thousand stopping tasks takes a task, so this one is small
            plan.commit()

    def _schedule_with_others(self, plan: Plan, task: Task, cycle: Cycle) -> None:
        """The turn of a gang's member, or of an adoption that waits for its node."""
        gang = self._state.gangs.waits_in(task)
        if gang is not None and gang.complete:
            if task is gang.first:
                self._schedule_gang(plan, list(gang.waiting.values()), cycle)
        elif cycle.now >= task.deadline:
            self._fail(plan, [task] if gang is None else list(gang.waiting.values()), cycle)
        else:
            self._announce(task, cycle)
            self._queue.unschedulable.remove(task)
            self._queue.timers.set(task, task.deadline)

    def _schedule_gang(self, plan: Plan, members: Sequence[Task], cycle: Cycle) -> None:
        self._context.work += len(members) // 8  # a large gang's try is work even if it publishes nothing
        for member in members:
            plan.unassume_replaced(member)
        if any(cycle.now >= member.deadline for member in members):
            self._fail(plan, members, cycle)
            return
        for member in members:
            if member.first_try is None:
                self._state.set_first_try(member, cycle.now)
        if self._gang_placer.place(plan, members, cycle):
            self._commit_if_it_fits(plan, members)
        else:
            self._miss(plan, members, cycle)

    def _commit_if_it_fits(self, plan: Plan, members: Sequence[Task]) -> None:
        if (fault := plan.oversize()) is None:
            plan.commit()
            return
        plan.rollback()
        for task in members:
            self._state.fail(task, "too_large", fault)

    def _fail(self, plan: Plan, members: Sequence[Task], cycle: Cycle) -> None:
        """Those that have reached a limit fail for that, and take the rest of their gang with them."""
        now = cycle.now
        failures: list[tuple[Task, FailureReason, str, Explanation | None]] = []
        for task in members:
            if not task.announced and task.first_try is None:
                if now >= task.deadline:
                    failures.append((task, "deadline_exceeded", "Its deadline passed before it could be tried.", None))
            elif now >= min(task.deadline, task.last_round_at):
                explanation, message = self._diagnoser.diagnose(task, cycle)
                if now >= task.deadline:
                    failures.append((task, "deadline_exceeded", f"Its deadline passed. {message}", explanation))
                else:
                    failures.append((task, "max_rounds_exceeded", f"Its last round is over. {message}", explanation))
        plan.rollback()
        for failure in failures:
            self._state.fail(*failure)
        self._state.fail_gang_mates(failures[0][0])

    def _miss(self, plan: Plan, members: Sequence[Task], cycle: Cycle) -> None:
        """No node took them."""
        state, now, first = self._state, cycle.now, members[0]
        if any(now >= task.last_round_at for task in members):
            if not self._context.hold:
                self._fail(plan, members, cycle)
                return
            self._queue.overdue[first] = None
        for task in members:
            self._announce(task, cycle)
        may_reserve = now >= first.reserves_at
        hopeful = first.request.gang is not None or self._diagnoser.could_ever_fit(first, cycle)
        if first.reserved is not None or (may_reserve and hopeful):
            review_reservation(state, self._gang_placer, members, cycle)
        old_nodes = [state.cluster.node_at(each.task.row).id for each in plan.evictions]
        plan.rollback()

        helped_by = HelpedBy.ROOM if hopeful else HelpedBy.NODES
        if hopeful and may_reserve and first.reserved is None:
            helped_by |= HelpedBy.RESERVATION
        self._mark_unschedulable(members, cycle, old_nodes, helped_by)
        self._set_timer(members, now)

    def _mark_unschedulable(
        self, members: Sequence[Task], cycle: Cycle, old_nodes: list[str], helped_by: HelpedBy
    ) -> None:
        first, unschedulable, gangs = members[0], self._queue.unschedulable, self._gang_placer
        if first.request.gang is None:
            if (only_on := held_out_for(first, cycle)) is not None:
                helped_by &= HelpedBy.RESERVATION  # it subscribes to that one node
            unschedulable.add_task(first, only_on, old_nodes, helped_by)
            return
        could_reserve = HelpedBy.RESERVATION in helped_by and self._state.cluster.may_reserve(cycle.position)
        stuck = () if old_nodes or could_reserve else gangs.without_places(members, cycle)
        unschedulable.add_gang(members, stuck, old_nodes, helped_by, gangs.order_matters(members, cycle))

    def _set_timer(self, members: Sequence[Task], now: int) -> None:
        """The first member is activated at the next time that changes what any of them may do."""
        first, timers = members[0], self._queue.timers
        times = [first.reserves_at]
        for task in members:
            times += (task.deadline, task.last_round_at, task.holds_out_until)
            if task is not first:
                timers.set(task, NEVER)
        timers.set(first, min([NEVER, *(time for time in times if time > now)]))

    def _announce(self, task: Task, cycle: Cycle) -> None:
        if not task.announced:
            task.announced = True
            explanation, message = self._diagnoser.diagnose(task, cycle)
            self._state.decisions.waiting(task, message, explanation)
