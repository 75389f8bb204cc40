"""What must hold for any bytes at all. The fuzzers search for exceptions, and the tests try a quick sample."""

import json
import math
import re
from collections import Counter
from contextlib import suppress
from fractions import Fraction

import msgspec

from placement_worker.events.limits import MAX_AMOUNT, MAX_DURATION
from placement_worker.events.model import Comparison, TaskRequest
from placement_worker.events.operators import describe, predicate
from placement_worker.events.quantity import format_quantity, parse_amounts, parse_quantity
from placement_worker.events.rejection import Rejection
from placement_worker.events.times import format_duration, format_time, parse_duration, parse_time
from placement_worker.events.values import BadValue, Number
from placement_worker.events.versions import parse_requirement, parse_version, satisfies
from placement_worker.simulate.simulation import simulate
from placement_worker.wire.decode import cell_of, decode, decode_plainly
from placement_worker.wire.encode import to_wire

ANSWERS = ("task.assigned", "task.adopted", "task.failed")
PLAIN_NUMBER = re.compile(r"[0-9]{1,60}(\.[0-9]{1,60})?(e-?[0-9]{1,2})?")


def check_decoder(raw):
    try:
        decode(raw)
    except Rejection as rejection:
        assert rejection.cell == cell_of(raw)
        assert rejection.message.isprintable()
        assert len(msgspec.json.encode(rejection.report({}, raw))) < 20_000
    else:
        check_round_trip(raw)


def check_round_trip(raw):
    """For a valid event: a rejection is a failure here."""
    event = decode(raw)
    assert event.cell == cell_of(raw)
    assert event == decode_plainly(raw)
    assert event == decode(msgspec.json.encode(to_wire(event)))
    if isinstance(event, TaskRequest):
        for constraint in event.spec.constraints:
            assert describe(constraint).isprintable()
            if isinstance(constraint, Comparison):
                assert {predicate(constraint)(text) for text in (None, "", event.task)} <= {True, False}


def check_quantity(raw):
    text = raw.decode(errors="replace")
    for name in ("cpu", "memory"):
        amount = from_map = None
        with suppress(BadValue):
            amount = parse_quantity(text, in_bytes=name == "memory")
        with suppress(BadValue):
            from_map = dict(parse_amounts({name: text})).get(name, 0)
        assert amount == from_map
        if PLAIN_NUMBER.fullmatch(text):
            exact = math.ceil(Fraction(text) * 1000)
            assert amount == (exact if exact <= MAX_AMOUNT else None)
            if amount is not None:
                assert dict(parse_amounts({name: Number(text)})).get(name, 0) == exact
        if amount is not None:
            assert 0 <= amount <= MAX_AMOUNT
            assert parse_quantity(format_quantity(name, amount), in_bytes=name == "memory") == amount


def check_times(raw):
    text = raw.decode(errors="replace")
    duration = time = 0
    with suppress(BadValue):
        duration = parse_duration(text)
    with suppress(BadValue):
        time = parse_time(text)
    assert 0 <= duration <= MAX_DURATION
    assert parse_duration(format_duration(duration)) == duration
    assert parse_time(format_time(time)) == time


def check_version(raw):
    text = raw.decode(errors="replace")
    try:
        terms = parse_requirement(text)
    except BadValue:
        return
    assert satisfies("1.2", terms) == satisfies("v1.02.0-rc1", terms)
    if parse_version(text) and "," not in text:
        assert satisfies(text, terms)
        assert not satisfies(text, parse_requirement("!= " + text))


def check_engine(raw):
    """Each line is taken or rejected, and each request that is taken is heard of. Returns the output."""
    lines = raw.split(b"\n")
    output = [json.loads(msgspec.json.encode(event)) for event in simulate(lines)]
    rejected = Counter(event["source"]["line"] for event in output if event["type"] == "event.rejected")
    assert set(rejected.values()) <= {1}, "a line is rejected twice"
    taken = [line for number, line in enumerate(lines, 1) if number not in rejected]
    for line in taken:
        decode(line)  # raises for a bad line that was passed over in silence
    decisions = [event for event in output if event["type"] != "event.rejected"]
    last_seq = Counter()
    for decision in decisions:
        last_seq[decision["cell"]] += 1
        assert decision["seq"] == last_seq[decision["cell"]]
    _check_answers([json.loads(line.decode(errors="replace")) for line in taken], decisions)
    return output


def _check_answers(events, decisions):
    asked = Counter(_attempt(event) for event in events if event["type"] in ("task.request", "task.adopt"))
    # A request that fails as invalid was not taken.
    about_tasks = [decision for decision in decisions if "task" in decision and decision.get("reason") != "invalid"]
    answers = Counter(_attempt(decision) for decision in about_tasks if decision["type"] in ANSWERS)
    waited = {_attempt(decision) for decision in about_tasks if decision["type"] == "task.waiting"}
    assert not answers - asked, "more answers than requests"
    assert not asked.keys() - answers.keys() - waited, "a request is neither answered nor said to wait"


def _attempt(event):
    return event.get("cell") or "default", event["task"], event.get("attempt") or 0


TARGETS = {
    "decoder": check_decoder,
    "quantity": check_quantity,
    "times": check_times,
    "version": check_version,
    "engine": check_engine,
}
