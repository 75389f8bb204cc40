"""W3C trace context, to and from record headers."""

from opentelemetry.context import Context
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from placement_worker.kafka.io.record_batches import Headers

_PROPAGATOR = TraceContextTextMapPropagator()


def current_trace_headers() -> Headers:
    """Empty unless the caller is inside an OpenTelemetry span."""
    carrier: dict[str, str] = {}
    _PROPAGATOR.inject(carrier)
    return [(name, value.encode()) for name, value in carrier.items()]


def context_of(headers: dict[str, str]) -> Context:
    return _PROPAGATOR.extract(headers)
