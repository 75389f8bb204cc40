"""One scheduling cycle: a task, or the members that a gang needs, is placed, fails, or is found unschedulable."""

from collections.abc import Sequence
from typing import TypeAlias

from placement_worker.cluster.columns import Column
from placement_worker.cluster.task import NEVER, Cycle, Task
from placement_worker.engine.queue.equivalence import EquivalenceClass, HelpedBy
from placement_worker.engine.scheduling.budget import held_back_by
from placement_worker.engine.scheduling.diagnosis import Diagnoser
from placement_worker.engine.scheduling.gang import GangTry
from placement_worker.engine.scheduling.limits import evict_for_limits, refusal_in
from placement_worker.engine.scheduling.placement import TaskPlacer
from placement_worker.engine.scheduling.plan import Plan
from placement_worker.engine.scheduling.prospect import Prospect
from placement_worker.engine.scheduling.requeue import park_gang
from placement_worker.engine.scheduling.reservation import ReservationReview
from placement_worker.engine.scheduling.search import is_impossible
from placement_worker.engine.state.cell_state import CellState
from placement_worker.engine.state.disruptions import Budget, budget_of
from placement_worker.engine.state.units import Unit
from placement_worker.events.decisions import Explanation, FailureReason
from placement_worker.events.model import TaskRequest

Failure: TypeAlias = tuple[Task, FailureReason, str, Explanation | None]

_ROOM_OR_RESERVATION = HelpedBy.ROOM | HelpedBy.RESERVATION


class Scheduler:
    """Decides what becomes of a task whose turn has come. It relies on the placers for a place."""

    def __init__(self, state: CellState, diagnoser: Diagnoser) -> None:
        self._state, self._context, self._queue, self._diagnoser = state, state.context, state.queue, diagnoser
        self._placer = TaskPlacer(state)

    def schedule(self, plan: Plan, task: Task, cycle: Cycle, freed: Column | None = None) -> None:
        """The plan must be empty, and is left so. `freed` are all the rows with new room, if the round knows them."""
        request, now = task.request, cycle.now
        if request.gang is not None or type(request) is not TaskRequest:
            self._schedule_with_others(plan, task, cycle)
            return
        if request.replaces is not None or (request.attempt and request.task in self._state.cluster.placed):
            self._schedule_unit(plan, Unit([task]), cycle, alone=True)
            return
        if now >= task.deadline:
            self._fail(plan, [task], cycle)
            return
        if task.first_try is None:
            if task.announced:
                self._start_rounds(task, now)
            task.first_try = now  # a first try always publishes a decision, which stores this
        if cycle.rank is not None:
            self._admit_and_place(plan, Unit([task]), cycle, alone=True)
            return
        found = self._queue.unschedulable.class_that_suits(task) if task.announced else None
        waits_for_room = found is not None and not found.is_notified and HelpedBy.ROOM in found.helped_by
        if not self._placer.place(plan, task, cycle, freed if waits_for_room else None):
            if found is not None and found.is_notified and found.first is task:
                found.is_notified = False
            if found is None or not self._waits_as_before(found, task, cycle):
                self._miss(plan, Prospect(self._state, Unit([task]), cycle), alone=True)
        elif plan.evictions or request.spec.handover:
            self._commit_if_it_fits(plan, [task])
        else:  # no node with over a thousand stopping tasks takes a task, so this one is small
            plan.commit()

    def _waits_as_before(self, found: EquivalenceClass, task: Task, cycle: Cycle) -> bool:
        """True if a miss changes nothing but its timer, which this sets: it waits for room, and can't reserve."""
        if found.key is task or task.request.preferred_node is not None:
            return False
        now, reserves_at, end = cycle.now, task.reserves_at, min(task.deadline, task.last_round_at)
        if now < reserves_at:
            is_settled, end = HelpedBy.ROOM in found.helped_by, min(end, reserves_at)
        else:
            is_settled = found.helped_by == _ROOM_OR_RESERVATION and not self._state.cluster.may_reserve(cycle.position)
        if not is_settled or now >= end:
            return False
        self._queue.timers.set(task, end)
        return True

    def _schedule_with_others(self, plan: Plan, task: Task, cycle: Cycle) -> None:
        """The turn of a gang's member, or of an adoption that waits for its node."""
        gang = self._state.gangs.waits_in(task)
        if gang is not None and gang.is_growing:
            self._schedule_unit(plan, Unit([task]), cycle, alone=True)
        elif gang is not None and gang.needs and task in gang.needed:
            if task is gang.first:
                self._schedule_unit(plan, gang.needed, cycle, alone=False)
        elif cycle.now >= task.deadline:
            self._fail(plan, [task] if gang is None or gang.complete else list(gang.waiting.values()), cycle)
        else:
            self._announce(plan, task, cycle)
            self._queue.unschedulable.remove(task)
            self._queue.timers.set(task, task.deadline)

    def _schedule_unit(self, plan: Plan, unit: Unit, cycle: Cycle, alone: bool) -> None:
        """The members that a gang needs; or `alone`, one of its extras or a task that replaces another."""
        self._context.work += len(unit.members) // 8  # a large gang's try is work even if it publishes nothing
        for member in unit.replacers:
            plan.unassume_replaced(member)
        if cycle.now >= unit.deadline:
            self._fail(plan, unit.members, cycle)
            return
        if plan.evictions and self._state.disruptions.by_ref and (held := held_back_by(plan, ())):
            self._hold_back(plan, unit, cycle, tuple(dict.fromkeys(budget_of(old.request) for _, old in held)), alone)
            return
        if not unit.started:
            for member in unit.members:
                if member.first_try is None:
                    self._start_rounds(member, cycle.now)
            unit.review_deadline()
        self._admit_and_place(plan, unit, cycle, alone)

    def _start_rounds(self, task: Task, now: int) -> None:
        self._state.set_first_try(task, now)
        if task.time_left is not None:
            task.deadline, task.time_left = now + task.time_left, None

    def _hold_back(self, plan: Plan, unit: Unit, cycle: Cycle, budgets: tuple[Budget, ...], alone: bool) -> None:
        """Until its first try, its rounds and the policy's timeout don't run."""
        state, queue, now = self._state, self._queue, cycle.now
        last_round_at = min([task.last_round_at for task in unit.members])
        if now >= last_round_at:
            if not self._context.hold:
                self._fail(plan, unit.members, cycle)
                return
            queue.overdue[unit.first], last_round_at = None, NEVER
        for task in unit.members:
            has_own_limit = task.request.deadline is not None or task.request.spec.timeout is not None
            if task.first_try is None and task.deadline != NEVER and not has_own_limit:
                task.deadline, task.time_left = NEVER, task.deadline - now
                state.changed.tasks[task.request.task] = None
            self._announce(plan, task, cycle)
            queue.timers.set(task, NEVER)
        plan.rollback()
        unit.review_deadline()
        state.reservations.unreserve(unit.first)
        queue.unschedulable.add_held_back(unit.first, budgets, alone)
        queue.timers.set(unit.first, min(unit.deadline, last_round_at))

    def _admit_and_place(self, plan: Plan, unit: Unit, cycle: Cycle, alone: bool) -> None:
        tree, before, prospect = self._state.tree, plan.checkpoint(), Prospect(self._state, unit, cycle)
        refused = tree is not None and refusal_in(plan, tree, unit) is not None
        admitted = tree is None or not refused or evict_for_limits(plan, tree, unit, cycle)
        if admitted and (
            self._placer.place(plan, unit.first, cycle)
            if unit.first.request.gang is None
            else GangTry(self._placer, plan, prospect).place()
        ):
            self._commit_if_it_fits(plan, unit.members)
            return
        if refused:
            plan.rollback(before)
            in_doubt, prospect = prospect.in_doubt, Prospect(self._state, unit, cycle)
            prospect.in_doubt = in_doubt
        self._miss(plan, prospect, alone, refused, admitted)

    def _commit_if_it_fits(self, plan: Plan, members: Sequence[Task]) -> None:
        if (fault := plan.oversize()) is None:
            plan.commit()
        else:
            self._publish_failures(plan, [(task, "too_large", fault, None) for task in members])

    def _fail(self, plan: Plan, members: Sequence[Task], cycle: Cycle) -> None:
        """Those that have reached a limit fail for that, and take the rest of their gang with them."""
        now = cycle.now
        failures: list[Failure] = []
        for task in members:
            if not task.announced and task.first_try is None:
                if now >= task.deadline:
                    failures.append((task, "deadline_exceeded", "Its deadline passed before it could be tried.", None))
            elif now >= min(task.deadline, task.last_round_at):
                explanation, message = self._diagnoser.diagnose(plan, task, cycle)
                if now >= task.deadline:
                    failures.append((task, "deadline_exceeded", f"Its deadline passed. {message}", explanation))
                else:
                    failures.append((task, "max_rounds_exceeded", f"Its last round is over. {message}", explanation))
        self._publish_failures(plan, failures)

    def _publish_failures(self, plan: Plan, failures: Sequence[Failure]) -> None:
        plan.rollback()
        alone = self._state.is_extra(failures[0][0])
        for failure in failures:
            self._state.fail(*failure)
        if not alone:
            self._state.fail_gang_mates(failures[0][0])

    def _miss(self, plan: Plan, prospect: Prospect, alone: bool, refused: bool = False, admitted: bool = True) -> None:
        """No node took them. `refused` by their queue, they may still have been `admitted` by evicting."""
        unit, cycle, queue = prospect.unit, prospect.cycle, self._queue
        now, first = cycle.now, unit.first
        if not unit.started:
            unit.start()
        if now >= unit.last_round_at:
            if not self._context.hold:
                self._fail(plan, unit.members, cycle)
                return
            queue.overdue[first] = None
        if not unit.announced:
            unit.announced = True
            for task in unit.members:
                self._announce(plan, task, cycle)
                if task is not first:
                    queue.timers.set(task, NEVER)
        hopeful = self._diagnoser.could_ever_fit(first, cycle) if alone else not is_impossible(prospect, prospect.empty)
        may_reserve = hopeful and not refused and now >= first.reserves_at
        if refused:
            self._state.reservations.unreserve(first)
        elif first.reserved is not None or may_reserve:
            ReservationReview(prospect).run()

        helped_by = HelpedBy.NOTHING if not admitted else HelpedBy.ROOM if hopeful else HelpedBy.NODES
        if may_reserve and first.reserved is None:
            helped_by |= HelpedBy.RESERVATION
        old_nodes = [self._state.cluster.node_at(each.task.row).id for each in plan.evictions]
        if not alone:
            park_gang(prospect, old_nodes, helped_by)
        elif (only_on := first.held_out_for(now)) is None:
            queue.unschedulable.add_task(first, None, old_nodes, helped_by)
        else:  # it subscribes to that one node
            queue.unschedulable.add_task(first, only_on, old_nodes, helped_by & HelpedBy.RESERVATION)
        plan.rollback()
        queue.timers.set(first, self._state.next_time(unit))

    def _announce(self, plan: Plan, task: Task, cycle: Cycle) -> None:
        if not task.announced:
            task.announced = True
            explanation, message = self._diagnoser.diagnose(plan, task, cycle)
            self._state.decisions.waiting(task, message, explanation)
