"""Says when an assignment may be bound.

The engine decides on what it has been told, and a binding may come much later. So each assignment is checked at the
last moment against what Kubernetes has shown since. One in doubt is recalled, and its pod is asked for again.
"""

from collections.abc import Iterable, Iterator
from itertools import chain, takewhile
from typing import Literal, TypeAlias

from placement_worker.bridge.core import clashes
from placement_worker.bridge.core.assignments import Assignment, Assignments
from placement_worker.bridge.core.books import Agenda, Books, Chore, GangKey, Record, Stage, pause
from placement_worker.bridge.core.clashes import Seat
from placement_worker.cluster.node import gpu_need
from placement_worker.events.decisions import TaskAssigned

_Turn: TypeAlias = Assignment | GangKey

_GANG_SECONDS = 2  # a gang's assignments are published together, so the rest can't be far behind
_MOST_FAILURES = 8


class Gate:
    def __init__(self, books: Books) -> None:
        self._books = books
        self.assignments = Assignments()
        self.turns: Agenda[_Turn] = Agenda()
        self.recalls = 0
        self._parked: dict[Record, dict[_Turn, None]] = {}  # by the pod that must first be bound, or gone
        self._gang_deadlines: dict[GangKey, float] = {}

    def admit(self, record: Record, decision: TaskAssigned, now: float) -> None:
        record.stage, record.node, record.refusal = Stage.ASSIGNED, decision.node, ""
        seat = self.seat(record)
        if seat is None or record.echoes or self.assignments.counts_a_phantom(seat.task):
            self.recall(record, now)
            return
        after = [found for ref in decision.after if (found := self._books.records.get(ref.task))]
        assignment = self.assignments.open(record, seat, decision.seq, after)
        if gang := record.gang:
            self._gang_deadlines[gang] = now + _GANG_SECONDS
        self.turns.add(gang or assignment)

    def next_binding(self, now: float) -> Assignment | None:
        """The caller must answer with `bound`, `failed` or `refused`, unless the watch will show the outcome."""
        while self.turns:
            turn = self.turns.pop()
            if not isinstance(turn, Assignment):
                self._clear_gang(turn, now)
            elif turn.is_open and turn.record.stage is Stage.ASSIGNED:
                obstacle = next((each.record for each in turn.follows if each.is_open), None) or self._obstacle(turn)
                if obstacle is None:
                    turn.record.stage = Stage.BINDING
                    self._books.occupy(turn.record, turn.record.node)
                    return turn
                if obstacle == "stale":
                    self.recall(turn.record, now)
                else:
                    self._park(turn, obstacle, [turn])
        return None

    def bound(self, record: Record) -> None:
        record.setbacks, record.splits_gang = 0, False
        if assignment := self.assignments.of.get(record):
            self.assignments.close(assignment)
            self.wake(record)

    def failed(self, assignment: Assignment, message: str, now: float) -> None:
        """The pod is not bound, and trying again may help."""
        assignment.failures += 1
        if assignment.failures >= _MOST_FAILURES:
            self.refused(assignment, message, now)
        elif self._step_back(assignment):
            self.turns.add_at(assignment, now + pause(assignment.failures))

    def refused(self, assignment: Assignment, message: str, now: float) -> None:
        if self._step_back(assignment):
            self._books.refuse(assignment.record, message)
            self.recall(assignment.record, now, at_once=True)
            self.break_gang(assignment.record, now)

    def recall(self, record: Record, now: float, at_once: bool = False) -> None:
        """With it go the assignments that rest on it."""
        self.recalls += 1
        self._mark_recalled(record, now, at_once)
        self.drop(record, now)

    def drop(self, record: Record, now: float) -> None:
        """Its assignment, if it has one, will not be bound."""
        if assignment := self.assignments.of.get(record):
            self.assignments.close(assignment)
            self.wake(record)
            self.recall_relying_on(assignment.seat, now, assignment.seq)

    def recall_relying_on(self, seat: Seat, now: float, after_seq: int = 0) -> None:
        lost = [(seat, after_seq)]
        while lost:
            for each in self.assignments.relying_on(*lost.pop()):
                if each.record.stage is not Stage.ASSIGNED:
                    each.is_in_doubt = True
                    continue
                self._mark_recalled(each.record, now, at_once=False)
                self.assignments.close(each)
                self.wake(each.record)
                lost.append((each.seat, each.seq))

    def break_gang(self, lost: Record, now: float) -> None:
        """This member can't be bound. If the others are too few without it, none of them may stay."""
        lost.splits_gang = False
        if lost.gang is None:
            return
        others = [each for each in self._seated(lost.gang) if each is not lost]
        if len(others) < _least(lost):
            for each in others:
                if each.stage is Stage.ASSIGNED:
                    self.recall(each, now)
                    each.splits_gang = False
                else:
                    self._books.condemn(each, f"{lost.pod.metadata.name} of its gang could not be bound", now)

    def wake(self, record: Record) -> None:
        for turn in self._parked.pop(record, ()):
            self.turns.add_first(turn)

    def seat(self, record: Record) -> Seat | None:
        node = self._books.nodes.get(record.place)
        return None if node is None or record.wanted is None else Seat(record.wanted, node.update)

    def _mark_recalled(self, record: Record, now: float, at_once: bool) -> None:
        assignment = self.assignments.of.get(record)
        record.splits_gang |= assignment is not None and assignment.is_cleared
        record.is_recalled = True
        record.set_back(now, at_once)
        self._books.changed.add(record)

    def _step_back(self, assignment: Assignment) -> bool:
        """False if the watch has settled it meanwhile."""
        if assignment.is_open:
            assignment.record.stage = Stage.ASSIGNED
            self._books.vacate(assignment.record, assignment.record.node)
            self._books.changed.add(assignment.record)
        return assignment.is_open

    def _park(self, turn: _Turn, obstacle: Record, assignments: list[Assignment]) -> None:
        self._parked.setdefault(obstacle, {})[turn] = None
        if obstacle.doom:
            self._books.reports.add_all((Chore.MARK, each.record) for each in assignments)

    def _clear_gang(self, gang: GangKey, now: float) -> None:
        """No member is bound until all can be."""
        members = self._seated(gang)
        fresh = [found for each in members if (found := self.assignments.of.get(each)) and not found.is_cleared]
        obstacle: Record | Literal["stale"] | None = None
        if fresh and len(members) < _least(fresh[0].record):
            if now < self._gang_deadlines[gang]:
                self.turns.add_at(gang, self._gang_deadlines[gang])
                return
            obstacle = "stale"
        obstacle = obstacle or next(filter(None, map(self._obstacle, reversed(fresh))), None)
        if isinstance(obstacle, Record):
            self._park(gang, obstacle, fresh)
            return
        self._gang_deadlines.pop(gang, None)
        for each in fresh:
            if obstacle is None:
                each.is_cleared = True
                self.turns.add(each)
            elif each.is_open:
                self.recall(each.record, now)

    def _seated(self, gang: GangKey) -> list[Record]:
        members = self._books.gangs.under([gang])
        return [it for it in members if it.stage is not Stage.WAITING and not (it.is_recalled or it.is_gone or it.doom)]

    def _obstacle(self, assignment: Assignment) -> Record | Literal["stale"] | None:
        """A pod that must be gone first, or that the assignment no longer holds."""
        books, record = self._books, assignment.record
        seat = self.seat(record)
        if seat is None or assignment.is_in_doubt:
            return "stale"
        if books.nodes[record.node].sent_at > record.sent_at and not clashes.suits(seat):
            return "stale"
        if victim := next((each for each in assignment.after if each.doom), None):
            return victim
        # To the engine an evicted pod is gone, and `after` names it only on its own node, for `stop_grace`.
        for other, there in self._seats(books.doomed, seat):
            if clashes.repels(seat, there):
                return other
        occupants = books.occupants.get(record.node, {})
        if not clashes.has_room(seat, (each.wanted for each in occupants if each.wanted)):
            victim = next((each for each in occupants if each.doom), None)
            if victim is None and record.setbacks and gpu_need(seat.task):
                self._count_gpus_again(occupants)
            return victim or "stale"
        since = takewhile(lambda each: books.confirmed[each] > assignment.seq, reversed(books.confirmed))
        news = self._seats(chain(books.unconfirmed, since), seat)
        return "stale" if any(clashes.is_upset_by(seat, there) for _, there in news) else None

    def _count_gpus_again(self, occupants: Iterable[Record]) -> None:
        """On a node that was overdrawn, the engine may have two pods on one device and see another as free."""
        for each in occupants:
            if each.stage is Stage.PLACED and each.sent is not None and gpu_need(each.sent):
                each.has_ended = True  # so it is adopted again
                self._books.changed.add_at(each, 0)  # after the release of the pod that was given that device

    def _seats(self, records: Iterable[Record], beside: Seat) -> Iterator[tuple[Record, Seat]]:
        """Those that may have anything to do with this seat."""
        for each in records:
            if (beside.task.spec.rules or (each.wanted and each.wanted.spec.rules)) and (seat := self.seat(each)):
                yield each, seat


def _least(member: Record) -> int:
    assert member.sent is not None and member.sent.gang is not None
    return member.sent.gang.min or member.sent.gang.size
