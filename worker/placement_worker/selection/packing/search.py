"""Which searches are tried, in what order and for how long."""

from collections.abc import Iterator

from placement_worker.selection.packing.cover import cover
from placement_worker.selection.packing.exact import exact
from placement_worker.selection.packing.greedy import evenly, first_fit, greedy
from placement_worker.selection.packing.measures import rescaled
from placement_worker.selection.packing.memo import Memo
from placement_worker.selection.packing.problem import IMPOSSIBLE, NOT_FOUND, Packing, Problem
from placement_worker.selection.packing.reduction import lacks_room, reduced
from placement_worker.selection.packing.swaps import swaps

_FEW = 64  # members that are worth seating one at a time, and bins that are worth filling one at a time
_SEVERAL = 500  # members that are worth swapping


def pack(problem: Problem, thorough: bool) -> Packing:
    """Looks for a bin for every member. The answer depends on nothing but the arguments."""
    if not problem.counts.any():
        return Packing(())
    small, kinds, bins = reduced(problem)
    if lacks_room(small):
        return IMPOSSIBLE
    packing = _MEMO.answer(small) if thorough else _first_answer(_quick(small))
    if packing.seats is None:
        return packing
    kind_was, bin_was = kinds.tolist(), bins.tolist()
    return Packing(tuple(sorted((kind_was[kind], bin_was[at]) for kind, at in packing.seats)))


def _first_answer(tries: Iterator[Packing]) -> Packing:
    return next((packing for packing in tries if packing != NOT_FOUND), NOT_FOUND)


def _quick(problem: Problem) -> Iterator[Packing]:
    if problem.counts.sum() <= _FEW:
        yield exact(problem, 4_200)
    else:
        yield greedy(problem, first_fit, 2)
        yield greedy(problem, evenly, 1)


def _thorough(problem: Problem) -> Iterator[Packing]:
    yield from _quick(problem)
    members = problem.counts.sum()
    if members <= _FEW:
        if len(problem.room) <= _FEW:
            yield cover(rescaled(problem), 1_000_000)
        yield exact(problem, 60_000)  # it seldom finds a fit that the others miss, but it can prove that there is none
    tries = min(8, 1_000_000 // problem.allowed.size)
    yield greedy(problem, first_fit, tries)
    yield greedy(problem, evenly, tries)
    if members <= _SEVERAL:
        yield swaps(rescaled(problem), 5_000_000)


_MEMO = Memo(lambda problem: _first_answer(_thorough(problem)))
