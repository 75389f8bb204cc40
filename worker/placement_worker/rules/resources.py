"""The filters on room: resources, ports, and what reservations leave of them. They come after those of the rules."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
from msgspec import Struct, structs

from placement_worker.cluster.cluster import Cluster
from placement_worker.cluster.columns import NO_POOL, Column, ResourceColumns, Rows
from placement_worker.cluster.node import PORT_RANGES
from placement_worker.cluster.ports import PortIndex, in_ranges
from placement_worker.cluster.reservations import Backfill
from placement_worker.events.model import GPU, UNIT, Spec
from placement_worker.events.quantity import format_quantity
from placement_worker.rules.filter import Filter, Scope, nodes, passing


class Resource(Struct, Filter, gc=False):
    resource: str
    need: int
    amounts: Column
    amount_at: memoryview | Column  # the same, quicker for one row

    scope = Scope.NODE
    monotone = names_no_nodes = True

    @property
    def name(self) -> str:  # type: ignore[override]
        return f"resource:{self.resource}"

    @property
    def key(self) -> Hashable:  # type: ignore[override]
        return type(self), self.resource, self.need

    def loosened(self) -> Filter:
        return structs.replace(self, need=1)

    def passes(self, rows: Rows) -> Any:
        return (self.amount_at[rows] if type(rows) is int else self.amounts[rows]) >= self.need

    def for_one_row(self) -> Callable[[int], Any]:
        amount_at, need = self.amount_at, self.need
        return lambda row: amount_at[row] >= need

    def available(self, rows: Rows) -> Any:
        amounts = self.amounts[rows]
        # Room for a share is of no use to a task that needs whole devices.
        return amounts // UNIT * UNIT if self.resource == GPU and self.need >= UNIT else amounts

    def refusal(self, rows: Column) -> str:
        return f"{nodes(len(rows), 'lacks', 'lack')} {self.resource}"

    def describe(self) -> str:
        return f"{format_quantity(self.resource, self.need)} {self.resource} free"


class PooledResource(Resource, gc=False):
    """A revocable task's need: met from the pool on nodes that pool it, and from ordinary capacity elsewhere."""

    pools: Column | None

    def passes(self, rows: Rows) -> Any:
        return self.available(rows) >= self.need

    def for_one_row(self) -> Callable[[int], Any]:
        return self.passes

    def available(self, rows: Rows) -> Any:
        ordinary = Resource.available(self, rows)
        return ordinary if self.pools is None else np.where(self.pools[rows] == NO_POOL, ordinary, self.pools[rows])


class Ports(Filter):
    name = "ports"
    scope = Scope.NODE
    monotone = True

    def __init__(self, cluster: Cluster, room: ResourceColumns, index: PortIndex, spec: Spec) -> None:
        self._spec = spec
        self._free = room.ports
        self._taken = index.taken(spec.static_ports, cluster.length)
        self._own = room.nothing  # the task's static ports that are inside the node's ranges
        if spec.static_ports:
            coded = cluster.attribute(PORT_RANGES)
            own = coded.table(
                spec.static_ports, lambda ranges: sum(in_ranges(ranges or (), p) for p in spec.static_ports), np.int64
            )
            if np.count_nonzero(own):
                self._own = own.take(coded.codes)

    def passes(self, rows: Rows) -> Any:
        needed = self._own[rows] + self._spec.ports  # beside a reservation, less than nothing may be free
        return (self._taken[rows] == 0) & ((needed == 0) | (self._free[rows] >= needed))

    def shortfall(self, rows: Rows) -> Any:
        """What is lacking, as a share of the need."""
        static = self._taken[rows] / max(1, len(self._spec.static_ports))
        needed = self._own[rows] + self._spec.ports
        return np.maximum(static, (needed - self._free[rows]) / needed) if self._spec.ports else static

    def refusal(self, rows: Column) -> str:
        taken = int(np.count_nonzero(self._taken[rows]))
        parts = [f"{nodes(taken, 'has', 'have')} a static port in use"] if taken else []
        if taken < len(rows):
            parts.append(f"{nodes(len(rows) - taken, 'has', 'have')} too few free ports")
        return "; ".join(parts)

    def describe(self) -> str:
        dynamic = [f"{self._spec.ports} dynamic"] if self._spec.ports else []
        return f"ports free: {', '.join([*dynamic, *map(str, self._spec.static_ports)])}"


class Reserved(Filter):
    """On a node that a task further ahead has reserved, the need must fit beside the holder's, unless it backfills."""

    name = "reserved"
    scope = Scope.NODE
    monotone = names_no_nodes = True

    def __init__(self, reserved: Column, beside_holder: Sequence[Filter], backfill: Backfill | None) -> None:
        self._reserved = reserved
        self._beside_holder = beside_holder
        self._backfill = backfill

    @property
    def key(self) -> Hashable:  # type: ignore[override]
        keys = tuple([each.key for each in self._beside_holder])
        return keys if self._backfill is None and None not in keys else None

    def loosened(self) -> Filter | None:
        looser = [loose for each in self._beside_holder if (loose := each.loosened()) is not None]
        return Reserved(self._reserved, looser, None) if looser and self._backfill is None else None

    def binds(self, rows: Rows) -> Any:
        reserved: Any = self._reserved[rows]
        return reserved if self._backfill is None or reserved is np.False_ else reserved & ~self._backfill.allowed(rows)

    def passes(self, rows: Rows) -> Any:
        bound: Any = self._reserved[rows] if self._backfill is None else self.binds(rows)
        return np.True_ if bound is np.False_ else ~bound | passing(self._beside_holder, rows)

    def refusal(self, rows: Column) -> str:
        return nodes(len(rows), "is", "are") + " reserved for a task further ahead"

    def describe(self) -> str:
        return "not reserved for a task further ahead"
