"""Hands the worker's metrics to the SDK already aggregated, since its instruments cost microseconds a value."""

import time
from collections.abc import Callable
from operator import sub

from opentelemetry.sdk.metrics import export
from opentelemetry.sdk.util.instrumentation import InstrumentationScope

from placement_worker.observe.series import AnyFamily, Buckets, Counter, Gauge, Histogram, Labels


class Producer(export.MetricProducer):
    def __init__(self, scope: InstrumentationScope, collect: Callable[[], list[AnyFamily]], *, deltas: bool) -> None:
        self._scope, self._collect, self._deltas = scope, collect, deltas
        temporalities = export.AggregationTemporality
        self._temporality = temporalities.DELTA if deltas else temporalities.CUMULATIVE
        self._since = self._now = time.time_ns()
        self._sent_counts: dict[str, dict[Labels, int]] = {}
        self._sent_buckets: dict[str, Buckets] = {}

    def produce(self, timeout_millis: float = 10_000) -> list[export.ScopeMetrics]:
        families = [family for family in self._collect() if family.points]
        self._now = time.time_ns()
        metrics = [export.Metric(one.name, one.description, one.unit, self._data(one)) for one in families]
        if self._deltas:
            self._since = self._now
        return [export.ScopeMetrics(self._scope, metrics, "")]

    def _data(self, family: AnyFamily) -> export.Gauge | export.Sum | export.Histogram:
        if isinstance(family, Gauge):
            return export.Gauge([self._point(family, *point) for point in family.points.copy().items()])
        return self._sum(family) if isinstance(family, Counter) else self._histogram(family)

    def _sum(self, family: Counter) -> export.Sum:
        counts, sent = family.points.copy(), self._sent_counts.get(family.name, {})
        if self._deltas:
            self._sent_counts[family.name] = counts
        points = [self._point(family, labels, _rise(sent.get(labels, 0), count)) for labels, count in counts.items()]
        return export.Sum(points, self._temporality, is_monotonic=True)

    def _histogram(self, family: Histogram) -> export.Histogram:
        counts, total = buckets = family.points[()]
        if sent := self._sent_buckets.get(family.name):
            counts, total = tuple(map(sub, counts, sent.counts)), total - sent.total
        if self._deltas:
            self._sent_buckets[family.name] = buckets
        point = export.HistogramDataPoint(
            {}, self._since, self._now, sum(counts), total, counts, family.bounds, min=None, max=None
        )
        return export.Histogram([point], self._temporality)

    def _point(self, family: Gauge | Counter, labels: Labels, value: float) -> export.NumberDataPoint:
        attributes = {name: text for name, text in zip(family.labels, labels, strict=True) if text}
        return export.NumberDataPoint(attributes, self._since, self._now, value)


def _rise(before: int, count: int) -> int:
    """A cell that loses its series and gets them back counts from zero again."""
    return count - before if count >= before else count
