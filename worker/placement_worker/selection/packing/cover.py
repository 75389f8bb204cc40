"""Chooses a filling for every bin so that each member is in one. It does best where there is little room to spare."""

import numpy as np

from placement_worker.cluster.columns import Column
from placement_worker.selection.packing.fillings import Fillings
from placement_worker.selection.packing.problem import NOT_FOUND, Packing, Problem

_PAIRS = 200_000  # of selections looked at, for all the bins together
_KEPT = 3_000  # fillings of one bin
_STEP = 1_000  # what a step costs besides its fillings
_NEVER = 2**62


def cover(problem: Problem, work: int) -> Packing:
    """The problem must be `rescaled`, with under 128 members and bins. Work is counted in fillings looked at."""
    spare = problem.room.sum(axis=0) - problem.counts @ problem.needs
    if (spare < 0).any() or (fillings := Fillings.of(problem)) is None:
        return NOT_FOUND
    groups, kinds = _alike_bins(problem), len(problem.counts)
    # A filling uses up some members of each kind, and one bin of its group. There is a row for each of these.
    all_uses, all_wastes = [], []
    for group, (at, *_) in enumerate(groups):
        taken, wastes = fillings.fullest(at, spare, _PAIRS // len(groups), _KEPT)
        bins = np.zeros((len(groups), taken.shape[1]), np.int8)
        bins[group] = 1
        all_uses.append(np.vstack([taken, bins]))
        all_wastes.append(wastes)

    def choose(uses: Column, wastes: Column, left: Column, spare: Column) -> list[Column] | None:
        nonlocal work
        if not left[:kinds].any():
            return []
        work -= _STEP + uses.shape[1]
        possible = np.flatnonzero((uses <= left[:, None]).all(axis=0) & (wastes <= spare[:, None]).all(axis=0))
        uses, wastes = uses.take(possible, axis=1), wastes.take(possible, axis=1)
        wanted = left.nonzero()[0]
        scarcest = wanted[uses.sum(axis=1, dtype=np.int32)[wanted].argmin()]
        options = uses[scarcest].nonzero()[0]
        for option in options[np.argsort(wastes[:, options].sum(axis=0), kind="stable")]:
            if work < 0:
                break
            rest = choose(uses, wastes, left - uses[:, option], spare - wastes[:, option])
            if rest is not None:
                return [uses[:, option], *rest]
            wastes[0, option] = _NEVER  # it would fail as well after one of the other options
        return None

    everything = np.array([*problem.counts, *map(len, groups)], np.int8)
    chosen = choose(np.hstack(all_uses), np.hstack(all_wastes), everything, spare)
    if chosen is None:
        return NOT_FOUND
    seats: list[tuple[int, int]] = []
    for uses in chosen:
        at = groups[uses[kinds:].argmax()].pop(0)
        seats += [(kind, at) for kind in range(kinds) for _ in range(uses[kind])]
    return Packing(tuple(seats))


def _alike_bins(problem: Problem) -> list[list[int]]:
    groups: dict[bytes, list[int]] = {}
    for at, room in enumerate(problem.room):
        groups.setdefault(room.tobytes() + problem.allowed[:, at].tobytes(), []).append(at)
    return list(groups.values())
