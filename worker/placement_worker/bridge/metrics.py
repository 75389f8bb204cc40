"""The bridge's Prometheus metrics."""

from prometheus_client import CollectorRegistry, Counter, Gauge


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        prefix = "placement_bridge"
        self.active = Gauge(f"{prefix}_active", "1 while this bridge holds the Lease and is in step", registry=registry)
        self.unbound = Gauge(f"{prefix}_unbound_assignments", "Assignments that wait to be bound", registry=registry)
        self.resyncs = Counter(
            f"{prefix}_resyncs", "Times that it compared the cluster with the cell", registry=registry
        )
        self.recalls = Counter(f"{prefix}_recalls", "Assignments that it gave up as out of date", registry=registry)
        self.writes = Counter(
            f"{prefix}_writes", "Writes to Kubernetes, by HTTP status; 0 is none", ["action", "code"], registry=registry
        )
