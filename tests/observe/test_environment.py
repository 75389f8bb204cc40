import pytest

from placement_worker.observe.otel.environment import transports

ENDPOINT = {"EXPORTER_OTLP_ENDPOINT": "http://127.0.0.1:4318"}
HTTP, GRPC = ["http/protobuf"], ["grpc"]


@pytest.mark.parametrize(
    ("variables", "traces", "metrics", "complaint"),
    [
        ({}, [], [], None),
        ({"SERVICE_NAME": "x", "EXPORTER_OTLP_ENDPOINT": " ", "EXPORTER_OTLP_PROTOCOL": "grpc"}, [], [], None),
        (ENDPOINT, HTTP, HTTP, None),
        (ENDPOINT | {"SDK_DISABLED": "TRUE"}, [], [], None),
        (ENDPOINT | {"SDK_DISABLED": "false", "TRACES_EXPORTER": ""}, HTTP, HTTP, None),
        (ENDPOINT | {"METRICS_EXPORTER": "none"}, HTTP, [], None),
        (ENDPOINT | {"METRICS_EXPORTER": "prometheus", "TRACES_EXPORTER": "None"}, [], [], None),
        (ENDPOINT | {"EXPORTER_OTLP_PROTOCOL": "grpc", "EXPORTER_OTLP_TRACES_PROTOCOL": HTTP[0]}, HTTP, GRPC, None),
        ({"EXPORTER_OTLP_METRICS_ENDPOINT": "http://127.0.0.1:1/m"}, [], HTTP, None),
        ({"TRACES_EXPORTER": "otlp, console"}, [*HTTP, "console"], [], None),
        ({"TRACES_EXPORTER": "zipkin"}, [], [], "OTEL_TRACES_EXPORTER names 'zipkin'"),
        (ENDPOINT | {"EXPORTER_OTLP_TRACES_PROTOCOL": "http/json"}, [], HTTP, "expected http/protobuf or grpc"),
    ],
)
def test_signals_follow_the_standard_variables(variables, traces, metrics, complaint, caplog):
    environ = {f"OTEL_{name}": value for name, value in variables.items()}
    assert (transports("traces", environ), transports("metrics", environ)) == (traces, metrics)
    assert [complaint in record.cause for record in caplog.records] == ([True] if complaint else [])
