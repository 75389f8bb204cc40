"""The assignments that are not bound yet, and which of them rest on which."""

from collections.abc import Hashable
from dataclasses import dataclass, field

from placement_worker.bridge.core import clashes
from placement_worker.bridge.core.books import Record
from placement_worker.bridge.core.clashes import Seat
from placement_worker.cluster.selectors import Identity, Postings, TaskSelector, anchors, keys_of
from placement_worker.events.model import TaskRef, TaskRequest


@dataclass(eq=False, slots=True)
class Assignment:
    record: Record
    seat: Seat  # as they were when the decision came
    seq: int
    after: list[Record]
    counts: frozenset[TaskSelector]
    follows: list["Assignment"] = field(default_factory=list)  # earlier ones that its rules count
    is_open: bool = True
    is_cleared: bool = False  # together with its gang
    is_in_doubt: bool = False  # it lost what it relied on while its binding was under way
    failures: int = 0

    @property
    def identity(self) -> Identity:
        return self.seat.task.job, self.seat.task.spec.labels

    @property
    def anchors(self) -> set[Hashable]:
        return {key for selector in self.counts for key in anchors(selector)}


class Assignments:
    def __init__(self) -> None:
        self.of: dict[Record, Assignment] = {}
        self._by_label: Postings[Assignment] = Postings()
        self._by_counted: Postings[Assignment] = Postings()
        # Requests that were released unbound, until a decision confirms it. Meanwhile the engine may count them.
        self._withdrawn: dict[TaskRef, Identity] = {}
        self._phantoms: dict[TaskRef, Identity] = {}  # those of them that it had assigned

    def open(self, record: Record, seat: Seat, seq: int, after: list[Record]) -> Assignment:
        assignment = self.of[record] = Assignment(record, seat, seq, after, clashes.counted_by(seat.task))
        for key in assignment.anchors:
            for earlier in self._by_label.newest_first(key):
                if any(selector.selects(earlier.identity) for selector in assignment.counts):
                    assignment.follows.append(earlier)
                    if earlier.counts == assignment.counts:  # it follows the rest already
                        break
        self._by_label.add(assignment, keys_of(assignment.identity))
        self._by_counted.add(assignment, assignment.anchors)
        return assignment

    def close(self, assignment: Assignment) -> None:
        assignment.is_open = False
        assignment.follows.clear()
        del self.of[assignment.record]
        self._by_label.remove(assignment, keys_of(assignment.identity))
        self._by_counted.remove(assignment, assignment.anchors)

    def relying_on(self, seat: Seat, after_seq: int) -> list[Assignment]:
        candidates = dict.fromkeys(self._by_counted.under(keys_of((seat.task.job, seat.task.spec.labels))))
        return [each for each in candidates if each.seq > after_seq and clashes.relies_on(each.seat, seat)]

    def withdraw(self, ref: TaskRef, task: TaskRequest, was_assigned: bool) -> None:
        (self._phantoms if was_assigned else self._withdrawn)[ref] = task.job, task.spec.labels

    def hear_of_withdrawn(self, ref: TaskRef, is_assigned: bool) -> None:
        identity = self._withdrawn.pop(ref, None)
        self._phantoms.pop(ref, None)
        if is_assigned and identity is not None:
            self._phantoms[ref] = identity

    def counts_a_phantom(self, task: TaskRequest) -> bool:
        selectors = clashes.counted_by(task) if self._phantoms else ()
        return any(selector.selects(identity) for selector in selectors for identity in self._phantoms.values())
