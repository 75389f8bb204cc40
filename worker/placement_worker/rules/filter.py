"""A filter says which nodes pass it, and in words why the others don't."""

from collections.abc import Callable, Hashable, Iterable
from enum import Enum, auto
from typing import Any, Self, TypeAlias

from msgspec import Struct

from placement_worker.cluster.columns import Column, Rows
from placement_worker.cluster.tallies import Tally
from placement_worker.cluster.task import NO_REACH

Widener: TypeAlias = Callable[[list[int]], None]
"""Given the rows that have changed, it adds the other rows whose answer has changed with them."""


class Scope(Enum):
    """What a filter's or a scorer's answer for a node depends on. Shortcuts need to know no more."""

    STATIC = auto()  # the node's own fields
    NODE = auto()  # those, and the tasks on it
    DOMAIN = auto()  # anything in the cell


class Quota(Struct, frozen=True):
    """A task counts towards this tally, and may only join a domain that holds fewer than `limit`."""

    tally: Tally
    limit: int
    by: str  # the attribute whose values are the domains


class Filter:
    """Give it `name`, `passes` and `refusal`. The rest lets the engine take shortcuts."""

    __slots__ = ()

    name: str
    """What an explanation calls it."""
    passes: Callable[[Rows], Any]
    """Gives a boolean for each row. It must read the cell as it is at the call."""
    scope = Scope.DOMAIN
    monotone = False
    """True if taking a task away never makes a node fail it."""
    counts_mates = True
    """False if placing a gang's members can change its answer only through a rule of their own."""
    quota: Quota | None = None
    """With it, a gang that has too few places is refused without a try."""
    names_no_nodes = False
    """True if `refusal` goes only by the number of rows."""
    by: tuple[str, ...] | None = None
    """Attributes such that nodes which agree on them get the same answer. Then one of those nodes is asked for all."""
    key: Hashable = None
    """Equal for filters that always give equal answers, so tasks can share a ranking of the nodes that pass them."""

    def for_one_row(self) -> Callable[[int], Any]:
        """`passes` for a caller that asks about single rows often. Plain integers are quicker there than NumPy's."""
        return self.passes

    def is_final(self) -> bool:
        """True if values of `by` that fail it will do so, even after evictions, until its rule's `requeue_on` says."""
        return False

    def loosened(self) -> "Filter | None":
        """A filter with a `key` that passes wherever this one does, and that more tasks have in common."""
        return None

    def refusal(self, rows: Column) -> str:
        """Why it ruled out these rows, which come in id order."""
        return f"{nodes(len(rows), 'fails', 'fail')} {self.name}"

    def describe(self) -> str:
        """What it asks of a node, in words."""
        return self.name

    def evictions_may_help(self, rows: Column) -> Any:
        """False for a row that would still fail if tasks were evicted from it."""
        return True

    def may_pass_in_gang(self, rows: Rows, job: str | None, reach: int) -> Any:
        """False for a row that fails whichever tasks of this job are placed, and those below `reach` evicted."""
        return self.passes(rows) if self.monotone and reach == NO_REACH else True

    def widener(self) -> Widener | None:
        """With DOMAIN scope and no widener, every placement scans all nodes."""
        return None


class Mask(Filter):
    """A filter that is one boolean column, which tasks don't change."""

    scope = Scope.STATIC
    monotone = names_no_nodes = True

    def __init__(self, name: str, key: Hashable, mask: Column, rule: str, singular: str, plural: str) -> None:
        self.name, self.key = name, key
        self.passes = mask.__getitem__
        self.mask, self._rule, self._refusal = mask, rule, (singular, plural)

    def for_one_row(self) -> Callable[[int], Any]:
        return self.mask.data.__getitem__

    def is_final(self) -> bool:
        return self.by is not None

    def going_by(self, attributes: tuple[str, ...]) -> Self:
        """Its column follows from these alone, and never changes in place."""
        self.by = attributes
        return self

    def refusal(self, rows: Column) -> str:
        return nodes(len(rows), *self._refusal)

    def describe(self) -> str:
        return self._rule


def passing(filters: Iterable[Filter], rows: Rows) -> Any:
    """Which rows pass all the filters. There must be at least one filter, and the result must not be changed."""
    mask = None
    for each in filters:
        mask = each.passes(rows) if mask is None else mask & each.passes(rows)
    return mask


def nodes(count: int, singular: str, plural: str) -> str:
    return f"1 node {singular}" if count == 1 else f"{count} nodes {plural}"
