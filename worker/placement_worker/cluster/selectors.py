"""Which tasks a rule is about, and indexes that pair such selectors with tasks without testing every pair."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import lru_cache
from typing import Generic, TypeAlias, TypeVar

from msgspec import Struct

from placement_worker.events.model import AnyOf, Comparison, Constraint, Labels
from placement_worker.events.operators import describe, literals, predicate

Identity: TypeAlias = tuple[str | None, Labels]
"""A task's job and labels: all that a selector goes by."""
T = TypeVar("T", bound=Hashable)

_ANYONE = ()


class TaskSelector(Struct, frozen=True, cache_hash=True):
    """The tasks that meet all that it gives."""

    job: str | None
    match: tuple[Constraint, ...] = ()

    def selects(self, identity: Identity) -> bool:
        job, labels = identity
        return self.job in (None, job) and (not self.match or _meets(self.match, dict(labels)))

    @property
    def required_labels(self) -> list[tuple[str, str]] | None:
        """Every task that it selects has one of these, if there is such a list."""
        options = [
            [(each.attribute, value) for value in named[0]]
            for each in self.match
            if isinstance(each, Comparison) and (named := literals(each)) is not None and not named[1]
        ]
        return min(options, key=len, default=None)

    def describe(self) -> str:
        """It goes after "tasks"."""
        labelled = f"with {' and '.join(map(describe, self.match))}" if self.match else ""
        return " ".join(filter(None, (self.job and f"of job {self.job}", labelled))) or "of any kind"


def keys_of(identity: Identity) -> list[Hashable]:
    """A selector can select the task only if one of its `anchors` is among these."""
    return [_ANYONE, identity[0], *identity[1]]


def anchors(selector: TaskSelector) -> list[Hashable]:
    if selector.job is not None:
        return [selector.job]
    labels = selector.required_labels
    return [_ANYONE] if labels is None else [*labels]


class Postings(Generic[T]):
    """Items by key, in the order in which they were added."""

    def __init__(self) -> None:
        self._items: dict[Hashable, dict[T, None]] = {}

    def add(self, item: T, keys: Iterable[Hashable]) -> None:
        for key in keys:
            self._items.setdefault(key, {})[item] = None

    def remove(self, item: T, keys: Iterable[Hashable]) -> None:
        for key in keys:
            del self._items[key][item]
            if not self._items[key]:
                del self._items[key]

    def under(self, keys: Iterable[Hashable]) -> Iterator[T]:
        """A task has one value for each label, so no item comes twice."""
        return (item for key in keys for item in self._items.get(key, ()))

    def newest_first(self, key: Hashable) -> Iterator[T]:
        return reversed(self._items.get(key, {}))


_test_of: Callable[[Comparison], Callable[[str | None], bool]] = lru_cache(maxsize=1024)(predicate)


def _meets(constraints: Iterable[Constraint], labels: dict[str, str]) -> bool:
    return all(
        any(_meets(group, labels) for group in each.groups)
        if isinstance(each, AnyOf)
        else _test_of(each)(labels.get(each.attribute))
        for each in constraints
    )
