"""Telemetry from a real worker process, on real Kafka, to a real OTLP receiver."""

import socket

import pytest
from opentelemetry.sdk.trace import TracerProvider

from placement_worker.client import Client, Connection
from tests.kafka.bed import QUICK, TRACEPARENT, Bed, cells_by_shard, node, request
from tests.observe.collector import PROMPTLY, attributes, collector
from tests.support.topics import read_records
from tests.support.waiting import wait_until

TRACED = [("traceparent", TRACEPARENT)]


@pytest.fixture
def bed(kafka, prefix):
    return Bed(kafka, prefix)


def parents(bed):
    return [
        dict(record.headers())["traceparent"].decode() for record in read_records(bed.address, bed.topics.decisions)
    ]


@pytest.mark.parametrize("protocol", ["http/protobuf", "grpc"])
async def test_one_trace_runs_from_the_client_through_the_worker_to_the_consumer(bed, start_worker, protocol):
    tracer = TracerProvider(shutdown_on_exit=False).get_tracer("test")

    def assignments(metrics):
        points = metrics["placement.decisions"].sum.data_points
        return sum(point.as_int for point in points if attributes(point) == {"type": "task.assigned"})

    def cpu_used(metrics):
        points = metrics["placement.resource.used"].gauge.data_points if "placement.resource.used" in metrics else []
        return [point.as_double for point in points if attributes(point) == {"cell": "default", "resource": "cpu"}]

    with collector(protocol) as received:
        env = received.env | {"OTEL_RESOURCE_ATTRIBUTES": "service.instance.id=w1"}
        start_worker("--partitions", 1, env=env).wait_until_serving()
        async with Client(Connection(bootstrap_servers=bed.address, prefix=bed.prefix)) as client:
            await client.send(node())
            with tracer.start_as_current_span("submit") as submit:
                await client.place(request("t"))
            async with client.decisions() as stream:
                launch = tracer.start_span("launch", (await anext(stream)).trace_context)
        placement = received.span(f"{launch.parent.span_id:016x}")
        its_round = received.span(placement.links[0].span_id.hex())
        wait_until(lambda: any(assignments(one) == 1 and cpu_used(one) == [1] for one in received.metrics), "metrics")

    assert submit.context.trace_id == int(placement.trace_id.hex(), 16) == launch.context.trace_id
    assert int(placement.parent_span_id.hex(), 16) == submit.context.span_id
    assert (attributes(placement)["placement.node"], its_round.name) == ("n1", "round")
    assert received.resources[0].items() >= {"service.name": "placement-worker", "service.instance.id": "w1"}.items()
    assert received.metrics[-1]["placement.task.wait"].histogram.data_points[0].count == 1
    assert received.metrics[-1]["placement.kafka.reachable"].gauge.data_points[0].as_int == 1
    assert {"placement.cell.decisions", "placement.tasks.waiting_by_reason"} <= received.metrics[-1].keys()


def test_a_trace_survives_forwarding_and_a_killed_worker(bed, start_worker):
    cell = cells_by_shard(2)[1]
    with collector("http/protobuf") as received:
        worker = start_worker("--partitions", 2, *QUICK, env=received.env)
        bed.tasks(request("t", cell=cell), partition=0, headers=TRACED)
        bed.decisions(at_least=1)
        worker.kill()
        bed.nodes(node(cell=cell), partition=1)
        worker.start()
        bed.decisions(at_least=2)

        waiting, assigned = parents(bed)
        span = received.span(assigned.split("-")[2])
        its_round = received.span(span.links[0].span_id.hex())
    assert waiting == assigned
    assert [span.trace_id.hex(), span.parent_span_id.hex()] == TRACEPARENT.decode().split("-")[1:3]
    assert attributes(its_round)["messaging.destination.partition.id"] == "1"
    assert 0 < attributes(span)["placement.wait"] <= (span.end_time_unix_nano - span.start_time_unix_nano) / 1e9


@pytest.mark.parametrize("protocol", ["http/protobuf", "grpc"])
def test_a_collector_that_never_answers_holds_up_neither_placing_nor_stopping(bed, start_worker, protocol):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        env = PROMPTLY | {
            "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{silent.getsockname()[1]}",
            "OTEL_EXPORTER_OTLP_PROTOCOL": protocol,
            "OTEL_EXPORTER_OTLP_TIMEOUT": "600000",
            "OTEL_BSP_MAX_QUEUE_SIZE": "16",
            "OTEL_BSP_MAX_EXPORT_BATCH_SIZE": "4",
        }
        worker = start_worker("--partitions", 1, env=env)
        bed.tasks(node(), *(request(f"t{number}") for number in range(200)), headers=TRACED)
        bed.decisions(at_least=200)
        assert worker.stop() == 0  # it would be 1 if the worker had to cut its own stop short
    assert "did not take the last telemetry" in worker.log


def test_nothing_of_opentelemetry_is_loaded_when_nothing_is_set(bed, start_worker):
    worker = start_worker("--partitions", 1, "--http", "127.0.0.1:0", env={"PYTHONPROFILEIMPORTTIME": "1"})
    bed.tasks(node(), request("t"), headers=TRACED)
    bed.decisions(at_least=1)
    assert parents(bed) == [TRACEPARENT.decode()]
    assert worker.stop() == 0
    assert "aiokafka" in worker.log
    assert "opentelemetry" not in worker.log and "grpc" not in worker.log


def test_a_bad_variable_is_named_and_costs_only_its_signal(start_worker):
    with collector("http/protobuf") as received:
        worker = start_worker("--partitions", 1, env=received.env | {"OTEL_BSP_MAX_QUEUE_SIZE": "-1"})
        worker.wait_until_serving()
        wait_until(lambda: received.metrics, "metrics")
    assert "can't export traces" in worker.log and "max_queue_size" in worker.log
