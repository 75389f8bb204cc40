"""One turn in a round: a task, or a complete gang, is placed, fails, or goes to sleep."""

from collections.abc import Sequence

from placement_worker.cluster.task import NEVER, Task
from placement_worker.engine.gang_placer import GangPlacer
from placement_worker.engine.lines import NODES, RESERVATION, ROOM
from placement_worker.engine.placer import Placer
from placement_worker.engine.reserver import Reserver
from placement_worker.engine.state import CellState
from placement_worker.engine.trial import Trial
from placement_worker.engine.why import why
from placement_worker.events.decisions import Explanation, FailureReason
from placement_worker.events.model import TaskRequest


class Turns:
    def __init__(self, state: CellState) -> None:
        self._state, self._context, self._claims = state, state.context, state.cluster.claims
        self._trial = Trial(state)
        self._placer = Placer(state, self._trial)
        self._gang_placer = GangPlacer(state, self._trial, self._placer)
        self._reserver = Reserver(state, self._trial, self._placer, self._gang_placer)

    def take(self, task: Task) -> None:
        request, now = task.request, self._context.now
        if self._claims.by_row:
            self._claims.look_from(task.key)
        if request.gang is not None or type(request) is not TaskRequest:
            self._take_with_others(task)
            return
        if request.attempt or request.replaces is not None:
            self._trial.lift_replaced(task)
        if now >= task.deadline:
            self._fail([task])
            return
        if task.first_try is None:
            task.first_try = now
        if not self._placer.place(task):
            self._miss([task])
        elif self._trial.lifted:
            self._trial.seat(task)
            self._trial.commit()
        else:  # nothing to undo, so no need of the trial
            state = self._state
            state.cluster.book(task, 1)
            state.stop_waiting(task)
            state.assigned(task)

    def explain(self, task: Task) -> tuple[Explanation, str]:
        """Why the task waits, as things stand. It changes nothing."""
        roster = self._state.gangs.waits_in(task)
        members = list(roster.waiting.values()) if roster is not None and roster.complete else [task]
        self._claims.look_from(members[0].key)
        for member in members:
            self._trial.lift_replaced(member)
        answer = why(self._state, self._placer, task)
        self._trial.roll_back()
        return answer

    def _take_with_others(self, task: Task) -> None:
        """The turn of a gang's member, or of an adoption that waits for its node."""
        state, now = self._state, self._context.now
        roster = state.gangs.waits_in(task)
        if roster is None or not roster.complete:
            if now >= task.deadline:
                self._fail([task] if roster is None else list(roster.waiting.values()))
            else:
                self._announce(task)
                state.sleepers.leave(task.key)
                state.timers.set(task.key, task.deadline)
            return
        if task is not roster.first:
            return
        gang = list(roster.waiting.values())
        self._context.weight += len(gang) // 8  # a large gang's try counts as work even if it publishes nothing
        for member in gang:
            self._trial.lift_replaced(member)
        if any(now >= member.deadline for member in gang):
            self._fail(gang)
            return
        for member in gang:
            if member.first_try is None:
                member.first_try = now
                state.changed.tasks[member.request.task] = None
        if self._gang_placer.place(gang):
            self._trial.commit()
        else:
            self._miss(gang)

    def _fail(self, members: Sequence[Task]) -> None:
        """Those that have reached a limit fail for that, and take the rest of their gang with them."""
        state, now = self._state, self._context.now
        failures: list[tuple[Task, FailureReason, str, Explanation | None]] = []
        for task in members:
            if not task.announced and task.first_try is None:
                if now >= task.deadline:
                    failures.append((task, "deadline_exceeded", "Its deadline passed before it could be tried.", None))
            elif now >= min(task.deadline, task.last_round_at):
                explanation, message = why(state, self._placer, task)
                if now >= task.deadline:
                    failures.append((task, "deadline_exceeded", f"Its deadline passed. {message}", explanation))
                else:
                    failures.append((task, "max_rounds_exceeded", f"Its last round is over. {message}", explanation))
        self._trial.roll_back()
        for failure in failures:
            state.fail(*failure)
        state.fail_gang_mates(failures[0][0])

    def _miss(self, members: Sequence[Task]) -> None:
        """No node took them."""
        state, now, first = self._state, self._context.now, members[0]
        if any(now >= task.last_round_at for task in members):
            if not self._context.hold:
                self._fail(members)
                return
            state.parked[first.key] = None
        for task in members:
            self._announce(task)
        ripe = now >= first.reserves_at
        hopeful = first.request.gang is not None or self._could_ever_fit(first.request)
        if first.reserved is not None or (ripe and hopeful):
            self._reserver.review(members)
        old_nodes = [state.cluster.node_at(old.row).id for old, _, _ in self._trial.lifted]
        self._trial.roll_back()

        helped_by = ROOM | RESERVATION * (ripe and first.reserved is None) if hopeful else NODES
        if first.request.gang is not None:
            could_reserve = helped_by & RESERVATION and state.reservations.allowed(first.key)
            stuck = () if old_nodes or could_reserve else self._gang_placer.without_places(members)
            state.sleepers.sleep_gang(members, stuck, old_nodes, helped_by)
        else:
            only_on = self._placer.held_out_for(first)
            state.sleepers.sleep_task(first, only_on, old_nodes, helped_by & RESERVATION if only_on else helped_by)
        times = [first.reserves_at]
        for task in members:
            times += (task.deadline, task.last_round_at, task.holds_out_until)
            if task is not first:
                state.timers.set(task.key, NEVER)
        state.timers.set(first.key, min([NEVER, *(time for time in times if time > now)]))

    def _announce(self, task: Task) -> None:
        if not task.announced:
            task.announced = True
            explanation, message = why(self._state, self._placer, task)
            self._state.ledger.waiting(task, message, explanation)

    def _could_ever_fit(self, request: TaskRequest) -> bool:
        cluster = self._state.cluster
        shape = self._state.chooser.shape(request)
        if shape.memo.get("fits_at") != len(cluster.journal):
            shape.memo["fits"] = bool(shape.could_ever_take(cluster, cluster.every).any())
            shape.memo["fits_at"] = len(cluster.journal)
        return bool(shape.memo["fits"])
