"""The chaos workload through the embedded engine, with its two topics read at uneven speeds."""

import json
import random
from collections import deque
from datetime import UTC, datetime, timedelta

import msgspec
import pytest

from placement_worker import EmbeddedEngine
from tests.chaos.workload import CellLoad
from tests.support.auditor import audit

STEPS = 1200


def workload(seed):
    load = CellLoad("cell", seed)
    return [*load.opening(), *(record for _ in range(STEPS) for record in load.step()), *load.closing()]


def play(records, seed, withhold=lambda event: False):
    """The arguments for `audit`. The engine never sees the events that are withheld."""
    chance, engine, now = random.Random(seed), EmbeddedEngine(), datetime(2026, 1, 1, tzinfo=UTC)
    inputs, output, unread = {}, [], {"nodes": deque(), "tasks": deque()}

    def step(topics):
        sources = [unread[topic].popleft() for topic in topics for _ in range(len(unread[topic]))]
        while sources:
            size = chance.choice([1, 3, 50])
            batch, sources = sources[:size], sources[size:]
            for event in json.loads(msgspec.json.encode(engine.step([inputs[source] for source in batch], now))):
                if "source" in event:
                    source = batch[event["source"]["line"] - 1]
                    event["source"] = dict(zip(("topic", "partition", "offset"), source, strict=True))
                output.append(event)

    lagging = None
    for offset, (topic, event) in enumerate(records):
        inputs[topic, 0, offset] = event if isinstance(event, bytes) else json.dumps(event).encode()
        if isinstance(event, bytes) or not withhold(event):
            unread[topic].append((topic, 0, offset))
        if chance.random() < 0.01:
            lagging = chance.choice([None, None, "nodes", "tasks"])
        if chance.random() < 0.1:
            now += timedelta(seconds=chance.choice([0, 0.1, 0.7]))
            step([topic for topic in unread if topic != lagging])
    step(unread)
    now += timedelta(hours=0.5)
    output += json.loads(msgspec.json.encode(engine.step([], now)))
    return inputs, [event for event in output if "seq" in event], [event for event in output if "source" in event]


def is_loss(event):
    return event["type"] == "node.remove" or event.get("state") == "down"


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.slow
def test_honest_books_pass(seed):
    inputs, decisions, rejected = play(workload(seed), seed)
    assert audit(inputs, decisions, rejected) == []
    assert {"preempted", "replaced", "cancelled"} <= {decision.get("reason") for decision in decisions}


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.slow
def test_honest_books_pass_without_markers(seed):
    records = [(topic, event) for topic, event in workload(seed) if topic == "tasks" or "task" not in event]
    assert audit(*play(records, seed)) == []


def as_batch_work(event):
    """Every gang can start a member short, and the tasks of two jobs promise to end soon."""
    if isinstance(event, bytes) or event["type"] != "task.request":
        return event
    if gang := event.get("gang"):
        event = event | {"gang": gang | {"min": gang["size"] - 1, "compact": "zone"}}
    return event | {"max_runtime": {"job0": 0.5, "job1": 2}.get(event.get("job"), 0)}


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.slow
def test_honest_books_pass_with_promises_and_elastic_gangs(seed):
    inputs, decisions, rejected = play([(topic, as_batch_work(event)) for topic, event in workload(seed)], seed)
    assert audit(inputs, decisions, rejected) == []
    assert "runtime_exceeded" in {decision.get("reason") for decision in decisions}


def in_a_queue(event):
    if isinstance(event, bytes) or event["type"] != "task.request":
        return event
    if event.get("job") == "probe":  # together they take the whole cell, so they must borrow
        return event | {"preemptible": True}
    return event | {"queue": {"job0": "p/a", "job1": "p/b", "job2": "q"}.get(event.get("job"), "default")}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.slow
def test_honest_books_pass_with_queues(seed):
    queues = {"p": {"limit": {"cpu": 8}}, "p/a": {"guarantee": {"cpu": 4}}, "p/b": {}, "q": {"weight": 3}}
    policy = {"type": "policy.update", "cell": "cell", "queues": queues, "reclaim_after": 0}
    records = [("tasks", policy), *((topic, in_a_queue(event)) for topic, event in workload(seed))]
    inputs, decisions, rejected = play(records, seed)
    assert audit(inputs, decisions, rejected) == []
    assert "reclaimed" in {decision.get("reason") for decision in decisions}


def test_books_that_are_read_midway_are_at_worst_owed_something():
    inputs, decisions, rejected = play(workload(1), 1)
    for end in random.Random(1).sample(range(len(decisions)), 15):
        assert {finding.kind for finding in audit(inputs, decisions[:end], rejected)} == {"lost"}


@pytest.mark.slow
def test_any_one_loss_that_is_withheld_is_noticed():
    records = workload(1)
    losses = [event for topic, event in records if topic == "nodes" and is_loss(event)]
    assert len(losses) > 3
    for loss in losses:
        found = audit(*play(records, 1, withhold=loss.__eq__))
        assert any(f"{loss['node']}, which is" in finding.detail for finding in found), loss


def test_a_worker_that_never_hears_of_a_loss_is_caught():
    assert "wrong" in {finding.kind for finding in audit(*play(workload(2), 2, withhold=is_loss))}
