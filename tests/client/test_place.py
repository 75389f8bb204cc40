"""Sending and placing, against a real worker."""

import asyncio
import dataclasses
import json

import pytest
from opentelemetry import trace

from placement_worker import EventRejected, TaskAdopted, TaskAssigned, TaskFailed
from placement_worker.client import (
    Client,
    Connection,
    Gang,
    NodeRemove,
    NodeUpdate,
    RejectedError,
    SetupError,
    TaskAdopt,
    TaskRelease,
    TaskRequest,
    UnavailableError,
)
from placement_worker.devbroker import free_port
from tests.support.topics import read_records


def node(cell, cpu=4, name="n1"):
    return NodeUpdate(cell=cell, node=name, resources={"cpu": cpu})


def request(cell, task="t", cpu=1, **fields):
    return TaskRequest(cell=cell, task=task, resources={"cpu": cpu}, **fields)


async def rejection_of(call):
    with pytest.raises(RejectedError) as caught:
        await call
    return caught.value


async def test_many_callers_each_get_their_own_answer(client, cell):
    cells = [f"{cell}-{index}" for index in range(4)]
    await client.send(*(node(name, 100) for name in cells))
    requests = [request(name, f"t{n}", max_rounds=1, metadata={"n": n}) for n in range(150) for name in cells]
    answers = await asyncio.gather(*map(client.place, requests))
    assert [(a.cell, a.task, a.metadata) for a in answers] == [(r.cell, r.task, r.metadata) for r in requests]
    assert sum(isinstance(answer, TaskAssigned) for answer in answers) == 400
    assert {answer.reason for answer in answers if isinstance(answer, TaskFailed)} == {"max_rounds_exceeded"}


async def test_a_repeat_gets_the_answer_that_was_published_before(client, installation, cell):
    await client.send(node(cell))
    first = await client.place(request(cell))
    await asyncio.gather(*await client.submit(*(request(cell, f"later-{n}", 0) for n in range(2500))))
    assert await client.place(request(cell)) == first
    async with Client(installation) as other:
        assert await other.place({"type": "task.request", "cell": cell, "task": "t", "resources": {"cpu": 1}}) == first


async def test_a_timeout_leaves_the_request_standing(client, cell):
    with pytest.raises(TimeoutError, match="'t' got no answer"):
        await client.place(request(cell), timeout=0.3)
    (again,) = await client.submit(request(cell))
    await client.send(node(cell))
    assert (await again).node == "n1"


async def test_a_conflict_never_gets_the_other_requests_answer(client, cell):
    await client.send(node(cell))
    first, second = await asyncio.gather(*await client.submit(request(cell, cpu=1), request(cell, cpu=2)))
    assert (first.resources, second.code) == ({"cpu": 1}, "conflict")
    assert str(await rejection_of(client.place(request(cell, cpu=3)))).startswith("conflict: resources: differs")


async def test_an_ended_attempt_is_a_duplicate(client, cell):
    await client.send(node(cell), request(cell), TaskRelease(cell=cell, task="t"))
    assert (await rejection_of(client.place(request(cell)))).code == "duplicate"
    assert (await client.place(request(cell, attempt=1))).attempt == 1


async def test_a_forgotten_attempts_old_answer_is_not_taken_for_the_new_one(client, cell):
    await client.send({"type": "policy.update", "cell": cell, "dedupe_window": 0}, node(cell))
    old = await client.place(request(cell))
    await asyncio.gather(*await client.submit(TaskRelease(cell=cell, task="t")))
    assert (await client.place(request(cell))).seq > old.seq


async def test_what_only_the_worker_can_find_invalid_may_be_corrected(client, cell):
    await client.send(node(cell), request(cell, "a", gang=Gang(name="g", size=2)))
    error = await rejection_of(client.place(request(cell, "b", gang=Gang(name="g", size=3))))
    assert (error.code, error.rejection.task) == ("invalid", "b")
    assert (await client.place(request(cell, "b", gang=Gang(name="g", size=2)))).node == "n1"


async def test_one_call_keeps_its_order_across_node_and_task_events(client, cell):
    events = [
        node(cell),
        TaskAdopt(cell=cell, task="old", node="n1"),
        NodeRemove(cell=cell, node="n1"),
        NodeUpdate(cell=cell, node="n1", state="ready"),
    ]
    answers = await asyncio.gather(*await client.submit(*events))
    assert list(map(type, answers)) == [type(None), TaskAdopted, type(None), EventRejected]
    assert answers[3].code == "unknown_node"


async def test_an_invalid_event_keeps_the_whole_call_from_being_sent(client, installation, cell):
    error = await rejection_of(client.send(node(cell, name="unsent"), request(cell, cpu="lots")))
    assert (error.code, error.rejection.source["line"]) == ("invalid", 2)
    await client.send(node(cell))
    records = read_records(installation.bootstrap_servers, installation.topics.nodes)
    assert [json.loads(record.value())["node"] for record in records if record.key() == cell.encode()] == ["n1"]
    with pytest.raises(TypeError, match=r"place takes a task\.request"):
        await client.place(node(cell))


async def test_trace_context_reaches_the_reader_of_the_decision(client, cell):
    sent = trace.SpanContext(0xABC123, 0x42, is_remote=False, trace_flags=trace.TraceFlags(1))
    async with client.decisions(cell, start="latest") as stream:
        with trace.use_span(trace.NonRecordingSpan(sent)):
            await client.send(node(cell), request(cell))
        delivery = await anext(stream)
    assert trace.get_current_span(delivery.trace_context).get_span_context().trace_id == 0xABC123


async def test_closing_the_client_ends_its_waits(installation, cell):
    async with Client(installation) as client:
        (future,) = await client.submit(request(cell))
    with pytest.raises(UnavailableError, match="closed"):
        await future
    with pytest.raises(RuntimeError, match="not open"):
        await client.send(node(cell))


async def test_it_reads_again_after_it_has_been_idle(client, cell, monkeypatch):
    monkeypatch.setattr("placement_worker.client.tracker._IDLE_SECONDS", 0.01)
    await client.send(node(cell))
    await client.place(request(cell, "a"))
    (tracker,) = client._trackers.values()
    await asyncio.wait([tracker._task])
    assert (await client.place(request(cell, "b"))).node == "n1"


async def test_an_absent_broker_and_a_wrong_prefix_are_told_apart(installation):
    with pytest.raises(UnavailableError, match="can't reach Kafka"):
        await Client(Connection(bootstrap_servers=f"127.0.0.1:{free_port()}")).__aenter__()
    with pytest.raises(SetupError, match="no worker has run with prefix 'unused'"):
        await Client(dataclasses.replace(installation, prefix="unused")).__aenter__()
