"""Where a gang could fit, judged from the demands of its kinds of member before any is tried."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from operator import attrgetter

import numpy as np

from placement_worker.cluster.columns import Column
from placement_worker.cluster.domains import Domains
from placement_worker.events.model import UNIT
from placement_worker.selection.demand import GPU_ROOM, Allowance, Demand
from placement_worker.selection.packing import Problem

_NEEDS = attrgetter("needs")
_ROUNDING = 1e-9  # sums of amounts can pass 64 bits, so they are floats


class Survey:
    def __init__(self, demands: Iterable[Demand], domains: Domains, allowed: Column) -> None:
        """`allowed` says which domains the gang may use. It stops reading demands at one that fits in none."""
        self.demands: list[Demand] = []
        self.domains = domains
        self.roomy = allowed.copy()
        """The domains in which it may fit. It is certain that it fits in no other."""
        self.stuck: int | None = None
        """The index of a kind that fits in no domain even alone."""
        for demand in demands:
            enough = allowed & (self.places(demand) >= demand.count)
            self.roomy &= enough
            self.demands.append(demand)
            if not enough.any():
                self.stuck = len(self.demands) - 1
                return
        if len(self.demands) > 1 and self.roomy.any():
            self._add_up()

    def places(self, demand: Demand) -> Column:
        """How many members of one kind each domain could take."""
        return self._capped(demand.places, demand.allowances.values())

    def _capped(self, places: Column, allowances: Iterable[Allowance]) -> Column:
        codes, count = self.domains.codes[: len(places)], self.domains.count
        total = np.bincount(codes, places, count) if count > 1 else places.sum(keepdims=True)
        for each in allowances:
            rows = np.flatnonzero(places)
            pairs, index = np.unique(codes[rows] * len(each.left) + each.codes[rows], return_inverse=True)
            taken = np.minimum(np.bincount(index, places[rows], len(pairs)), each.left[pairs % len(each.left)])
            total = np.minimum(total, np.bincount(pairs // len(each.left), taken, count))
        return total

    def _add_up(self) -> None:
        """Kinds that share a dimension or a quota must also fit it together."""
        for key, users in _users(self.demands, _NEEDS).items():
            if len(users) > 1:
                room = np.max([each.needs[key].room * (each.places > 0) for each in users], axis=0)
                supply = np.bincount(self.domains.codes[: len(room)], room, self.domains.count)
                self.roomy &= supply * (1 + _ROUNDING) >= float(sum(it.needs[key].amount * it.count for it in users))
        for key, users in _users(self.demands, attrgetter("allowances")).items():
            if len(users) > 1:
                places = self._capped(np.sum([each.places for each in users], axis=0), [users[0].allowances[key]])
                self.roomy &= places >= sum(each.count for each in users)

    def hardest_first(self, rows: Column) -> list[int]:
        """Kinds that others could rule out come first, and those that need neighbors last. Then the fewest places."""

        def ease(index: int) -> tuple[bool, bool, float]:
            demand = self.demands[index]
            usable = rows[demand.places[rows] > 0]
            times = [float(need.room[usable].sum(dtype=float)) / need.amount for need in demand.needs.values()]
            rules = demand.kind.compiled.counting
            return not all(each.monotone for each in rules), not rules, min(times, default=np.inf)

        return sorted(range(len(self.demands)), key=ease)

    def problem(self, kinds: Sequence[int], rows: Column) -> tuple[Problem, Column]:
        """These kinds on these rows, for the packer, and the row of each bin."""
        demands = [self.demands[index] for index in kinds]
        allowed = np.array([each.places[rows] > 0 for each in demands])
        usable = allowed.any(axis=0)
        rows, allowed = rows[usable], allowed[:, usable]
        dimensions = _users(demands, _NEEDS)
        if not any(0 < each.kind.gpu < UNIT for each in demands):
            dimensions.pop(GPU_ROOM, None)
        needs = np.zeros((len(demands), max(1, len(dimensions))), np.int64)
        room = np.zeros((len(rows), needs.shape[1]), np.int64)
        for column, key in enumerate(dimensions):
            for index, each in enumerate(demands):
                if (need := each.needs.get(key)) is not None:
                    needs[index, column] = need.amount
                    room[:, column] = np.maximum(room[:, column], need.room[rows] * allowed[index])
        return Problem(needs, np.array([each.count for each in demands], np.int64), room, allowed), rows


def _users(demands: Sequence[Demand], keys: Callable[[Demand], Iterable[Hashable]]) -> dict[Hashable, list[Demand]]:
    users: dict[Hashable, list[Demand]] = {}
    for demand in demands:
        for key in keys(demand):
            users.setdefault(key, []).append(demand)
    return users
