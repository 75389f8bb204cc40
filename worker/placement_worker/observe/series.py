"""Metric families, held as plain values so that a whole round is counted in one step.

Only the event loop writes. Values are replaced, never changed in place, so any thread may read a copy of `points`.
"""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Generic, NamedTuple, TypeAlias, TypeVar

Labels: TypeAlias = tuple[str, ...]
V = TypeVar("V")


class Family(Generic[V]):
    """`name` and `unit` are spelled as OpenTelemetry spells them."""

    def __init__(self, name: str, unit: str, description: str, labels: Labels = ()) -> None:
        self.name, self.unit, self.description, self.labels = name, unit, description, labels
        self.points: dict[Labels, V] = {}


class Gauge(Family[float]):
    pass


class Counter(Family[int]):
    def starting_at_zero(self, known: Iterable[Labels] = ((),)) -> "Counter":
        """A series that first appears at 1 shows no increase, so an alert on it would miss the first event."""
        self.points = dict.fromkeys(known, 0)
        return self

    def add(self, count: int, *labels: str) -> None:
        self.points[labels] = self.points.get(labels, 0) + count


class Buckets(NamedTuple):
    counts: tuple[int, ...]  # of the values up to each bound and above the one before; the last has no bound
    total: float


class Histogram(Family[Buckets]):
    def __init__(self, name: str, description: str, bounds: Sequence[float]) -> None:
        super().__init__(name, "s", description)
        self.bounds = bounds
        self.points[()] = Buckets((0,) * (len(bounds) + 1), 0.0)

    def record(self, seconds: list[float], zeros: int = 0) -> None:
        ordered, before = sorted(seconds), self.points[()]
        edges = [-zeros, *(bisect_right(ordered, bound) for bound in self.bounds), len(ordered)]
        counts = tuple(count + high - low for count, (low, high) in zip(before.counts, pairwise(edges), strict=True))
        self.points[()] = Buckets(counts, before.total + sum(ordered))


AnyFamily: TypeAlias = Gauge | Counter | Histogram
