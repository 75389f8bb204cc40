"""Checks: each says which rows pass it, and in words why the others don't."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Protocol

import numpy as np
from msgspec import Struct

from placement_worker.cluster.attributes import MISSING
from placement_worker.cluster.cluster import Cluster
from placement_worker.cluster.columns import NO_POOL, Column, Room, Rows
from placement_worker.cluster.domains import Tally
from placement_worker.cluster.node import PORT_RANGES
from placement_worker.cluster.ports import PortIndex, in_ranges
from placement_worker.events.model import GPU, UNIT, Spec
from placement_worker.events.operators import attribute_name

_NAMED_VALUES = 3
_PAST_ANY_LIMIT = 2**61


class Check(Protocol):
    @property
    def name(self) -> str:
        """What an explanation calls it."""

    @property
    def passes(self) -> Callable[[Rows], Any]:
        """Gives a boolean for each row."""

    def refusal(self, rows: Column) -> str:
        """Why it ruled out these rows, which come in id order."""


def passing(checks: Iterable[Check], rows: Rows) -> Any:
    """Which rows pass all the checks. There must be at least one check, and the result must not be changed."""
    mask = None
    for check in checks:
        mask = check.passes(rows) if mask is None else mask & check.passes(rows)
    return mask


def nodes(count: int, singular: str, plural: str) -> str:
    return f"1 node {singular}" if count == 1 else f"{count} nodes {plural}"


class Mask:
    """A check that is one boolean column."""

    def __init__(self, name: str, mask: Column, singular: str, plural: str) -> None:
        self.name = name
        self.passes: Callable[[Rows], Any] = mask.__getitem__
        self._words = singular, plural

    def refusal(self, rows: Column) -> str:
        return nodes(len(rows), *self._words)


class Count:
    """Bounds on how many tasks of a job share a node's value of an attribute: `distinct` and `neighbors`."""

    def __init__(self, name: str, cluster: Cluster, job: str, group: str | None, by: str, low: int, high: int) -> None:
        self.name = name
        self.job, self.low, self.high = job, low, high
        self.tally: Tally = cluster.jobs.tally(job, group, cluster.domains(by))
        self.spans_nodes = by != "node"
        self._values = cluster.attribute(by).values
        self._by = attribute_name(by)
        self._codes, self._counts = self.tally.domains.codes, self.tally.counts
        self._counts[MISSING] = _PAST_ANY_LIMIT  # which rules out the nodes without the attribute

    def passes(self, rows: Rows) -> Any:
        return self.allows(self._counts[self._codes[rows]])

    def allows(self, counts: Any) -> Any:
        return (counts <= self.high) & (counts >= self.low) if self.low else counts <= self.high

    def refusal(self, rows: Column) -> str:
        codes = self._codes[rows]
        present, over = codes != MISSING, self._counts[codes] > self.high
        parts = []
        if missing := np.count_nonzero(~present):
            parts.append(f"{nodes(int(missing), 'has', 'have')} no {self._by}")
        for chosen, fault in (
            (codes[present & over], f"already used by job {self.job}"),
            (codes[present & ~over], f"short of tasks of job {self.job}"),
        ):
            if len(chosen) and self.spans_nodes:
                parts.append(f"{self._name_values(chosen)} {fault} ({nodes(len(chosen), '', '').strip()})")
            elif len(chosen):
                parts.append(f"{nodes(len(chosen), 'is', 'are')} {fault}")
        return "; ".join(parts)

    def _name_values(self, codes: Column) -> str:
        firsts = np.sort(np.unique(codes, return_index=True)[1])
        named = ", ".join(self._values[code] for code in codes[firsts[:_NAMED_VALUES]])
        more = f" and {len(firsts) - _NAMED_VALUES} more" if len(firsts) > _NAMED_VALUES else ""
        return f"{self._by} {named}{more} {'is' if len(firsts) == 1 else 'are'}"


class Resource(Struct, gc=False):
    resource: str
    need: int
    amounts: Column

    @property
    def name(self) -> str:
        return f"resource:{self.resource}"

    def passes(self, rows: Rows) -> Any:
        return self.amounts[rows] >= self.need

    def available(self, rows: Rows) -> Any:
        amounts = self.amounts[rows]
        # Room for a share is of no use to a task that needs whole devices.
        return amounts // UNIT * UNIT if self.resource == GPU and self.need >= UNIT else amounts

    def refusal(self, rows: Column) -> str:
        return f"{nodes(len(rows), 'lacks', 'lack')} {self.resource}"


class PooledResource(Resource, gc=False):
    """A revocable task's need: met from the pool on nodes that pool it, and from ordinary capacity elsewhere."""

    pools: Column | None

    def passes(self, rows: Rows) -> Any:
        return self.available(rows) >= self.need

    def available(self, rows: Rows) -> Any:
        ordinary = Resource.available(self, rows)
        return ordinary if self.pools is None else np.where(self.pools[rows] == NO_POOL, ordinary, self.pools[rows])


class Ports:
    name = "ports"

    def __init__(self, cluster: Cluster, room: Room, index: PortIndex, spec: Spec) -> None:
        self._spec = spec
        self._free = room.ports
        self._taken = index.taken(spec.static_ports, cluster.length)
        self._own = room.nothing  # the task's static ports that are inside the node's ranges
        if spec.static_ports:
            self._own = cluster.attribute(PORT_RANGES).evaluate(
                spec.static_ports, lambda ranges: sum(in_ranges(ranges or (), p) for p in spec.static_ports), np.int64
            )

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


class Reserved:
    """On a node that a task further ahead has reserved, the need must fit beside the holder's."""

    name = "reserved"

    def __init__(self, cluster: Cluster, beside_holder: Sequence[Check]) -> None:
        self._binds = cluster.claims.binds
        self._beside_holder = beside_holder

    def passes(self, rows: Rows) -> Any:
        binds: Any = self._binds[rows]
        return np.True_ if binds is np.False_ else ~binds | passing(self._beside_holder, rows)

    def refusal(self, rows: Column) -> str:
        return nodes(len(rows), "is", "are") + " reserved for a task further ahead"
