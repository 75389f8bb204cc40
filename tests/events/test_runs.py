"""A request that follows one much like it decodes as it would alone."""

import json
import random

import pytest

from placement_worker.events.limits import MAX_EVENT_BYTES
from placement_worker.events.rejection import Rejection
from placement_worker.wire import decode as decoding
from placement_worker.wire.decode import decode, decode_plainly
from tests.events.test_decode import WITH_EVERY_FIELD

FULL = {"type": "task.request"} | WITH_EVERY_FIELD["task.request"] | {"task": "ID", "progress": None}
SHAPES = [
    json.dumps(FULL).encode(),
    b'{"type":"task.request","task":"ID","job":"j","resources":{"cpu":1}}',
    b'{ "job": "z\xc3\xbc", "type": "task.request", "task" : "ID" }',
]
IN_PLACE_OF_THE_ID = [
    *(b'"b"', b' "b"\n', b'"\xc3\xbc"', b'"\\u0062\\""', b'"%s"' % (b"\xc3\xbc" * 256)),
    *(b"", b'"', b'""', b"1", b"null", b'["b"]', b'"%s"' % (b"b" * 257), b'"\xff"', b'"\\ud800"', b'"\n"', b'"b\\"'),
    *(b'"b","attempt":3', b'"b","task":"c"', b'"b","attempt":-1', b'"b"' + b" " * MAX_EVENT_BYTES),
]


@pytest.fixture(autouse=True)
def start_afresh(monkeypatch):
    def start():
        monkeypatch.setattr(decoding, "_latest", decoding._Latest())

    start()
    return start


def outcome(read, raw):
    try:
        return read(raw)
    except Rejection as rejection:
        return rejection.report({}, raw)


def check(*records):
    for raw in records:
        assert outcome(decode, raw) == outcome(decode_plainly, raw)


@pytest.mark.parametrize("first", SHAPES, ids=range(len(SHAPES)))
def test_anything_in_place_of_the_id(first, start_afresh):
    for other in IN_PLACE_OF_THE_ID:
        start_afresh()
        check(first, first.replace(b'"ID"', other))


@pytest.mark.parametrize("first", SHAPES, ids=range(len(SHAPES)))
def test_a_change_to_any_byte(first, start_afresh):
    chance = random.Random(1)
    for at in range(len(first)):
        start_afresh()
        check(first, first[:at] + chance.choice([b"", b"7", b"x", b'"', b"  "]) + first[at + 1 :])


@pytest.mark.parametrize(
    "shape",
    [
        b'{"type":"task.request","job":%s,"task":"a"}',
        b'{"type":"task.request","job":%s,"task":"\\u0061"}',
        b'{"type":"task.request","task":%s,"task":"a"}',
        b'{"type":"task.request","metadata":{"task":%s},"task":"a"}',
    ],
)
def test_text_that_only_looks_like_the_id(shape):
    check(shape % b'"a"', shape % b'"b"')


def test_the_requests_of_a_run_are_separate_objects():
    for _ in range(2):
        decode(SHAPES[1]).job = "changed"
    check(SHAPES[1])


def test_only_the_first_of_each_run_is_decoded(monkeypatch):
    decoded, shortcut = [], decoding._decode_shortcut
    monkeypatch.setattr(decoding, "_decode_shortcut", lambda raw: decoded.append(raw) or shortcut(raw))

    def send(job, tasks):
        check(*(b'{"type":"task.request","task":"t%d","job":"j%d"}' % (task, job) for task in range(tasks)))

    for job in range(3):
        send(job, 20)
    assert len(decoded) == 3

    for job in range(100, 200):
        send(job, 1)
    decoded.clear()
    send(0, 1000)
    assert len(decoded) < 50
