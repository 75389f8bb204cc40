"""An OTLP receiver on loopback, over HTTP or gRPC."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import grpc
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.support.waiting import wait_until

PROMPTLY = {"OTEL_BSP_SCHEDULE_DELAY": "50", "OTEL_METRIC_EXPORT_INTERVAL": "300"}


def attributes(holder):
    return {pair.key: getattr(pair.value, pair.value.WhichOneof("value")) for pair in holder.attributes}


class Received:
    def __init__(self):
        self.spans, self.metrics, self.resources, self.env = [], [], [], {}

    def take_traces(self, body):
        for batch in ExportTraceServiceRequest.FromString(body).resource_spans:
            self.resources.append(attributes(batch.resource))
            self.spans += [span for scope in batch.scope_spans for span in scope.spans]

    def take_metrics(self, body):
        for batch in ExportMetricsServiceRequest.FromString(body).resource_metrics:
            self.metrics.append({metric.name: metric for scope in batch.scope_metrics for metric in scope.metrics})

    def span(self, span_id):
        """Waits for the span with this id, in hexadecimal."""
        found = wait_until(lambda: [span for span in self.spans if span.span_id.hex() == span_id], f"span {span_id}")
        assert len(found) == 1
        return found[0]


@contextmanager
def collector(protocol):
    received = Received()
    with (_over_grpc if protocol == "grpc" else _over_http)(received) as port:
        endpoint = f"http://127.0.0.1:{port}"
        received.env = {"OTEL_EXPORTER_OTLP_ENDPOINT": endpoint, "OTEL_EXPORTER_OTLP_PROTOCOL": protocol, **PROMPTLY}
        yield received


@contextmanager
def _over_http(received):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            take = {"/v1/traces": received.take_traces, "/v1/metrics": received.take_metrics}[self.path]
            take(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response_only(200)
            self.send_header("Content-Length", "0")
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


@contextmanager
def _over_grpc(received):
    def service(name, take):
        export = grpc.unary_unary_rpc_method_handler(lambda body, _: take(body) or b"")
        return grpc.method_handlers_generic_handler(f"opentelemetry.proto.collector.{name}", {"Export": export})

    services = [
        service("trace.v1.TraceService", received.take_traces),
        service("metrics.v1.MetricsService", received.take_metrics),
    ]
    with ThreadPoolExecutor(2) as threads:
        server = grpc.server(threads, services)
        port = server.add_insecure_port("127.0.0.1:0")
        server.start()
        try:
            yield port
        finally:
            server.stop(0).wait()
