"""What valid events mean, and that encoding undoes decoding."""

import json
import random

import pytest

from placement_worker.events import model
from placement_worker.events.rejection import Rejection
from placement_worker.wire.decode import cell_of, decode
from placement_worker.wire.types import EVENT_TYPES
from tests.conformance.cases import CASES
from tests.events.mutation import places
from tests.events.properties import check_decoder, check_round_trip

SSD = {"attribute": "disk", "op": "==", "value": "ssd", "ignore_case": True}
COMMON = {"cell": "c", "at": 1.5, "metadata": {"a": [1, 0.5, None]}}
TASK = COMMON | {
    "task": "t",
    "attempt": 2,
    "job": "j",
    "group": "g",
    "role": "r",
    "queue": "ml/train",
    "resources": {"gpu": 2, "memory": "1Gi"},
    "static_ports": [80],
    "revocable": True,
    "priority": -3,
    "preemptible": True,
    "gang": {"name": "g", "size": 2, "within": "rack", "min": 1, "compact": "labels.zone"},
    "max_runtime": "1h30m",
    "runtime": "1m",
    "progress": {"waited": 2, "tried_for": 0, "time_left": "1m", "reserved": "n"}
    | {"updated": ["queue"], "versions": {"priority": 3}},
    "labels": {"app": "db", "n": 1},
    "movable": False,
    "max_disrupted": 2,
    "tolerations": [{"matches": "a.*"}, "x"],
    "spread": ["zone", {"by": "labels.zone", "shares": {"a": 0.5, "*": 2}}, "labels.labels.x"],
    "constraints": [SSD, {"any_of": [[{"attribute": "ram", "op": "<", "value": "-1.5"}]]}],
    "affinities": [SSD | {"weight": -100}, {"any_of": [[SSD]], "weight": 1}],
    "distinct": [{"by": "rack", "limit": 2, "scope": "group"}],
    "neighbors": [
        {"job": "db", "max": 0, "mutual": True, "allow_missing": True},
        {"match": [{"any_of": [[SSD | {"attribute": "labels.zone"}]]}], "min": 1, "or_first": True},
    ],
    "skew": [{"by": "zone", "max": 2, "match": [], "min_values": 3, "honor": ["constraint:1"]}],
}
LIMITS = {"strategy": "defrag", "max_rounds": 0, "timeout": 0, "reserve_after": "1h"}
WITH_EVERY_FIELD = {
    "node.update": COMMON
    | {"node": "n", "version": 0, "state": "down", "hostname": "h", "region": "r", "zone": "z", "taints": []}
    | {"labels": {"a": 1}, "resources": {}, "revocable": {"cpu": 0.5}, "ports": [80, "90-99"]}
    | {"bad_gpus": [2, 0], "lease": "10s"},
    "node.remove": COMMON | {"node": "n", "version": 3},
    "task.request": TASK
    | LIMITS
    | {"ports": 2, "replaces": "old", "handover": "start_first"}
    | {"preferred_node": "n", "preferred_wait": 2, "preempts": False, "deadline": "2026-01-01T01:00:00+01:00"},
    "task.release": COMMON | {"task": "t", "attempt": 0, "outcome": "failed"},
    "task.adopt": TASK | {"node": "n", "gpus": [3, 1], "ports": [31001, 31000], "unpooled": ["memory"]},
    "move.request": COMMON | {"task": "t", "attempt": 1, "to": "n", "reason": "noise"},
    "task.update": COMMON
    | {"task": "t", "attempt": 0, "version": 2, "priority": 0, "preemptible": False, "queue": "default"}
    | {"labels": {}, "timeout": 0, "resources": {}, "force": True},
    "policy.update": COMMON
    | LIMITS
    | {"weights": {"cpu": 0.1, "gpu": 0}, "roles": {"a": {"any_of": [[SSD]], "suppressed": True}, "b": {}}}
    | {"retry_interval": "10ms", "stop_grace": 0, "dedupe_window": "365d"}
    | {"reclaim": "guarantee", "reclaim_after": 0, "lease_grace": 0, "move_timeout": 0, "reset": True}
    | {"queues": {"a/b": {"weight": 0.5, "guarantee": {"gpu": 2}}, "a": {"limit": {"cpu": 0}, "max_priority": -1}}},
}
FULL_EVENTS = [{"type": name} | fields for name, fields in WITH_EVERY_FIELD.items()]


def event(**fields):
    return decode(json.dumps(fields).encode())


def request(**fields):
    return event(type="task.request", task="t", **fields)


@pytest.mark.parametrize("given", FULL_EVENTS, ids=WITH_EVERY_FIELD)
def test_every_field_is_read_and_written_back(given):
    assert set(given) == {"type", *EVENT_TYPES[given["type"]].__struct_fields__}
    assert (event(**given).cell, event(**given).at) == ("c", 1_500_000)
    check_round_trip(json.dumps(given).encode())


@pytest.mark.parametrize("name", EVENT_TYPES)
def test_null_is_the_same_as_leaving_a_field_out(name):
    fields = EVENT_TYPES[name].__struct_fields__
    required = {field: "x" for field in ("task", "node") if field in fields}
    assert event(type=name, **dict.fromkeys(fields) | required) == event(type=name, **required)


@pytest.mark.parametrize("name", ["task.request", "task.release", "node.update"])
def test_the_commonest_events_take_the_shortcut(name, monkeypatch):
    monkeypatch.setattr("placement_worker.wire.decode.decode_plainly", None)
    fields = {field: value for field, value in WITH_EVERY_FIELD[name].items() if field not in ("progress", "metadata")}
    assert event(type=name, **fields).cell == "c"


def test_a_request():
    got = request(job="web", resources={"memory": "1Ki", "cpu": 0.1, "gpu": 0}, replaces="old", spread=["zone", "rack"])
    spec = model.Spec(rules=(("spread", ("zone", "labels.rack")),))
    resources = (("cpu", 100), ("memory", 1_024_000))
    assert got == model.TaskRequest("default", None, "t", 0, "web", resources, spec, replaces=model.TaskRef("old", 0))


def test_a_node_update():
    got = event(
        type="node.update", node="n", labels={"a": 1, "b": True}, ports=["5-9", 10, "20-30", 22, "1"], taints=[]
    )
    ports = ((1, 1), (5, 10), (20, 30))
    assert got == model.NodeUpdate("default", None, "n", labels={"a": "1", "b": "true"}, ports=ports, taints=())


def test_an_adoption_keeps_its_devices_and_ports():
    got = event(type="task.adopt", **WITH_EVERY_FIELD["task.adopt"])
    assert (got.gpus, got.ports, got.spec.ports, got.spec.static_ports) == ((1, 3), (31000, 31001), 0, (80,))


def test_a_release_tells_no_attempt_from_attempt_0():
    assert event(type="task.release", task="t").attempt is None
    assert event(type="task.release", task="t", attempt=0).attempt == 0


def test_a_gang_needs_no_job():
    assert request(gang={"name": "g", "size": 2}).gang == model.Gang("g", 2)


def test_batch_fields_at_their_defaults_are_the_same_as_none():
    gang = {"name": "g", "size": 2}
    assert request(max_runtime=0, preempts=True, gang=gang | {"min": 2}) == request(gang=gang)


def test_equal_meanings_give_equal_events_and_share_one_spec():
    one = request(
        resources={"cpu": "500m", "memory": "1Gi"},
        constraints=[{"attribute": "rack", "op": "in", "value": [1, "a"]}],
        tolerations=["a", "b"],
        timeout="1m",
        metadata={"a": 1, "b": "\u00e9"},
    )
    other = request(
        attempt=0.0,
        resources={"memory": 2**30, "cpu": 0.5, "fpga": 0},
        constraints=[{"value": ["a", "1", "a"], "op": "in", "attribute": "NODE.labels.rack", "ignore_case": False}],
        tolerations=["b", "a", "b"],
        timeout=60,
        priority=0,
        spread=[],
        metadata={"b": "\u00e9", "a": 1},
    )
    assert one == other
    assert one.spec is other.spec


def test_metadata_is_on_one_line_and_loses_no_digit():
    raw = b'{"type": "task.request", "task": "t", "metadata": {\n"pi": 3.14159265358979323846,\n "id": %d}}' % 2**70
    assert bytes(decode(raw).metadata) == b'{"id":%d,"pi":3.14159265358979323846}' % 2**70


@pytest.mark.parametrize(
    ("raw", "cell"),
    [
        (b'{"type": "node.remove", "node": "n"}', "default"),
        (b'{"cell": null, "type": 5}', "default"),
        (b'{"cell": "a", "task": "\xff"}', "a"),
        (b'{"x": %b, "cell": "a"}' % (b"[" * 5000 + b"]" * 5000), "a"),
        (b'{"cell": 5}', None),
        (b'{"cell": ""}', None),
        (b'{"cell": "a"', None),
        (b"[]", None),
        (None, None),
    ],
    ids=range(9),
)
def test_the_cell_of_a_record(raw, cell):
    assert cell_of(raw) == cell


def test_the_events_of_every_case_survive_a_round_trip():
    for case in CASES:
        expected = [entry for entry in case["expect"] if entry.get("type") == "event.rejected"]
        may_be_rejected = sum(entry.get("count", 1) for entry in expected)
        rejections = []
        for given in case["events"]:
            try:
                check_round_trip(json.dumps(given).encode())
            except Rejection as rejection:
                rejections.append(rejection.message)
        assert len(rejections) <= may_be_rejected, (case["name"], rejections)


@pytest.mark.parametrize("given", FULL_EVENTS, ids=WITH_EVERY_FIELD)
def test_any_value_in_any_place_is_read_or_rejected(given):
    odd = [None, True, 0, -1, 1.0, 1.5, 1e300, 2**53 + 1, 2**70, "", "x", "\ud800", "\x00", "x" * 257, [], [[]], {}]
    given = json.loads(json.dumps(given))
    if given["type"] != "task.request":
        del given["metadata"]  # which would keep it off the decoder's shortcut
    for container, key in list(places(given)):
        original = container[key]
        for container[key] in odd:
            check_decoder(json.dumps(given).encode())
        container[key] = original


def test_damaged_bytes_are_read_or_rejected():
    chance = random.Random(1)
    for _ in range(2000):
        raw = bytearray(json.dumps(chance.choice(FULL_EVENTS)).encode())
        raw[chance.randrange(len(raw))] = chance.choice(b'\x00\xff\xc3"\\{}[],:.-e019 ')
        check_decoder(bytes(raw))
