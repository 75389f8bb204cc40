"""Starts and stops the OpenTelemetry SDK. Its exporters work on threads of their own, from bounded queues."""

import asyncio
import logging
import os
import threading
import time
import uuid
from collections.abc import Callable
from importlib import import_module, metadata
from typing import Any

from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import ConsoleMetricExporter, PeriodicExportingMetricReader
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import SpanProcessor, SynchronousMultiSpanProcessor, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, ConsoleSpanExporter
from opentelemetry.sdk.util.instrumentation import InstrumentationScope

from placement_worker.observe.otel.environment import Transport
from placement_worker.observe.otel.producer import Producer
from placement_worker.observe.otel.spans import Spans
from placement_worker.observe.series import AnyFamily

log = logging.getLogger(__name__)

_QUEUED_SPANS = 32_768  # the SDK's 2,048 is less than one full round
_FLUSH_SECONDS = 1.0


class Sdk:
    def __init__(self) -> None:
        version = metadata.version("placement-worker")
        self._scope = InstrumentationScope("placement_worker", version)
        defaults = {
            "service.name": "placement-worker",
            "service.version": version,
            "service.instance.id": str(uuid.uuid4()),
        }
        self._resource = Resource.create(defaults).merge(OTELResourceDetector().detect())
        self._pipelines: list[SpanProcessor | MeterProvider] = []
        logging.getLogger("opentelemetry.exporter").setLevel(logging.ERROR)  # a line for a lost batch, not each retry
        logging.getLogger("opentelemetry.trace.span").setLevel(logging.ERROR)  # nor one for each bad tracestate

    def export_traces(self, transports: list[Transport], group: str, topic: str) -> Spans:
        sampler = TracerProvider(resource=self._resource, shutdown_on_exit=False).sampler
        processors = SynchronousMultiSpanProcessor()  # type: ignore[no-untyped-call]
        self._pipelines.append(processors)
        queue_size = None if os.environ.get("OTEL_BSP_MAX_QUEUE_SIZE") else _QUEUED_SPANS
        for transport in transports:
            exporter = ConsoleSpanExporter() if transport == "console" else _otlp(transport, "trace").OTLPSpanExporter()
            processors.add_span_processor(BatchSpanProcessor(exporter, queue_size))
        log.info("exporting traces", extra={"by": transports, "sampler": sampler.get_description()})
        return Spans(processors.on_end, sampler, self._resource, self._scope, group, topic)

    def export_metrics(self, transports: list[Transport], collect: Callable[[], list[AnyFamily]]) -> None:
        """`collect` is called on an exporter's thread."""
        preference = os.environ.get("OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE", "").strip().lower()
        readers = [
            PeriodicExportingMetricReader(
                ConsoleMetricExporter() if transport == "console" else _otlp(transport, "metric").OTLPMetricExporter(),
                metric_producers=[Producer(self._scope, collect, deltas=preference in ("delta", "lowmemory"))],
            )
            for transport in transports
        ]
        self._pipelines.append(MeterProvider(readers, self._resource, shutdown_on_exit=False))
        log.info("exporting metrics", extra={"by": transports})

    async def close(self) -> None:
        """Send what is queued, if the collector takes it promptly. The SDK alone would wait for half a minute."""
        threads = [threading.Thread(target=pipeline.shutdown, daemon=True) for pipeline in self._pipelines]
        deadline = time.monotonic() + _FLUSH_SECONDS
        for thread in threads:
            thread.start()
        for thread in threads:
            await asyncio.to_thread(thread.join, max(0, deadline - time.monotonic()))
        if any(thread.is_alive() for thread in threads):
            log.warning("the collector did not take the last telemetry in time")


def _otlp(transport: Transport, signal: str) -> Any:
    """Only the exporter in use is imported: gRPC is large, and starts threads."""
    return import_module(f"opentelemetry.exporter.otlp.proto.{transport.partition('/')[0]}.{signal}_exporter")
