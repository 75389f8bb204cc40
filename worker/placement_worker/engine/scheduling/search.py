"""Looks for seats for the members of a unit when arrival order has failed. It is bounded by counts of steps."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from enum import Enum, auto

import numpy as np

from placement_worker.cluster.columns import Column
from placement_worker.cluster.task import Task
from placement_worker.engine.scheduling.prospect import Prospect
from placement_worker.selection.packing import Packing, Problem, pack, pack_with
from placement_worker.selection.survey import Survey

QUICK_SEARCHES, THOROUGH_SEARCHES = 256, 4  # in so many values of `within`
_MOST_GUIDED = 64  # members


class Seating(ABC):
    """Has the last word on every seat: one kind places members, and another reserves nodes for them."""

    @abstractmethod
    def take(self, task: Task, among: Column | None) -> bool:
        """Seat the member on the best of these rows, or change nothing. None stands for all."""

    @abstractmethod
    def give_up(self) -> None:
        """Undo the last seat."""

    def take_all(self, seats: Iterable[tuple[Task, Column | None]]) -> bool:
        """All of them, or none."""
        for taken, (task, among) in enumerate(seats):
            if not self.take(task, among):
                for _ in range(taken):
                    self.give_up()
                return False
        return True

    def in_order(self, tasks: Iterable[Task], among: Column | None) -> bool:
        return self.take_all((task, among) for task in tasks)

    def on_rows(self, seats: Iterable[tuple[Task, int]]) -> bool:
        return self.take_all((task, np.array([row], np.intp)) for task, row in seats)


class Found(Enum):
    SEATS = auto()
    PROOF = auto()  # that there are none
    NOTHING = auto()


def search_values(prospect: Prospect, survey: Survey, seating: Seating, codes: Sequence[int]) -> Found:
    """A quick search in each of these values, and then a thorough one in the first few."""
    if not prospect.order_matters:
        return Found.PROOF
    still_open = []
    for code in codes[:QUICK_SEARCHES]:
        found = search(prospect, survey, seating, prospect.domains.rows_of(code), thorough=False)
        if found is Found.SEATS:
            return found
        if found is Found.NOTHING:
            still_open.append(code)
    for code in still_open[:THOROUGH_SEARCHES]:
        found = search(prospect, survey, seating, prospect.domains.rows_of(code), thorough=True)
        if found is Found.SEATS:
            return found
        if found is Found.PROOF:
            still_open.remove(code)
    return Found.NOTHING if still_open or len(codes) > QUICK_SEARCHES else Found.PROOF


def search(prospect: Prospect, survey: Survey, seating: Seating, rows: Column, thorough: bool) -> Found:
    """The quick search goes by the members' own rankings as far as it can. The thorough one only looks for a fit."""
    order = survey.hardest_first(rows)
    problem, bins = survey.problem(order, rows)
    packing = pack(problem, thorough)
    if packing.impossible:
        return Found.PROOF
    kinds, unsurveyed = [prospect.kinds[index] for index in order], prospect.kinds[len(order) :]
    if not thorough and seating.in_order((task for kind in (*kinds, *unsurveyed) for task in kind), rows):
        return Found.SEATS
    if unsurveyed or packing.seats is None:
        return Found.NOTHING
    if seating.on_rows(_seats(packing, kinds, bins)):
        return Found.SEATS
    # The packer knows nothing of rules between nodes, nor of single GPUs.
    guided = thorough and len(prospect.unit.members) <= _MOST_GUIDED and _guided(problem, kinds, bins, seating)
    return Found.SEATS if guided else Found.NOTHING


def is_impossible(prospect: Prospect, survey: Survey) -> bool:
    """True only with a proof."""
    codes = np.flatnonzero(survey.roomy).tolist()
    if not codes or len(prospect.kinds) == 1 or len(codes) > QUICK_SEARCHES:
        return not codes
    rows = map(prospect.domains.rows_of, codes)
    return all(pack(survey.problem(survey.hardest_first(each), each)[0], False).impossible for each in rows)


def _seats(packing: Packing, kinds: Sequence[Sequence[Task]], bins: Column) -> Iterator[tuple[Task, int]]:
    members = [iter(kind) for kind in kinds]
    return ((next(members[kind]), int(bins[at])) for kind, at in packing.seats or ())


def _guided(problem: Problem, kinds: Sequence[Sequence[Task]], bins: Column, seating: Seating) -> bool:
    seated: list[int] = []

    def seat(kind: int, at: int) -> bool:
        if taken := seating.take(kinds[kind][seated.count(kind)], bins[at : at + 1]):
            seated.append(kind)
        return taken

    def unseat() -> None:
        seated.pop()
        seating.give_up()

    return pack_with(problem, seat, unseat)
