"""The metrics in Prometheus's text format, beside those of the process."""

from itertools import accumulate

from prometheus_client import PROCESS_COLLECTOR, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from placement_worker.observe.series import AnyFamily, Counter, Histogram

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


def exposition(families: list[AnyFamily]) -> bytes:
    return generate_latest(_Scrape(families))


class _Scrape(Collector):
    def __init__(self, families: list[AnyFamily]) -> None:
        self._families = families

    def collect(self) -> list[Metric]:
        return [*map(_translate, self._families), *PROCESS_COLLECTOR.collect()]


def _translate(family: AnyFamily) -> Metric:
    name = family.name.replace(".", "_") + ("_seconds" if family.unit == "s" else "")
    if isinstance(family, Histogram):
        counts, total = family.points[()]
        bounds = [*map(floatToGoString, family.bounds), "+Inf"]
        return HistogramMetricFamily(
            name, family.description, list(zip(bounds, accumulate(counts), strict=True)), total
        )
    kind = CounterMetricFamily if isinstance(family, Counter) else GaugeMetricFamily
    metric = kind(name, family.description, labels=family.labels)
    for labels, value in family.points.items():
        metric.add_metric(labels, value)
    return metric
