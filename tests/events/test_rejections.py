"""Bad input: the code, the message, and whose event it was."""

import json

import pytest

from placement_worker.events import limits
from placement_worker.events.rejection import Rejection
from placement_worker.wire.decode import decode

EXISTS = {"attribute": "a", "op": "exists"}


def request(**fields):
    return {"type": "task.request", "task": "t"} | fields


def node(**fields):
    return {"type": "node.update", "node": "n"} | fields


def adoption(**fields):
    return {"type": "task.adopt", "task": "t", "node": "n"} | fields


def policy(**fields):
    return {"type": "policy.update"} | fields


def member(**fields):
    return request(gang={"name": "g", "size": 2} | fields)


def requiring(op, value):
    return request(constraints=[{"attribute": "a", "op": op, "value": value}])


def nested(depth):
    return json.loads('{"a":' * depth + "1" + "}" * depth)


def nested_rule(depth):
    return {"any_of": [[nested_rule(depth - 1)]]} if depth else {"attribute": "a", "op": "in", "value": []}


def rejection_of(event):
    with pytest.raises(Rejection) as caught:
        decode(json.dumps(event).encode() if isinstance(event, dict) else event)
    return caught.value


@pytest.mark.parametrize(
    ("event", "message"),
    [
        ({"Type": "node.update"}, "type: this field is required"),
        ({"type": "node"}, "type: expected one of node.update, node.remove, task.request"),
        ({"type": "task.release"}, "task: this field is required"),
        (request(resorces={}), 'resorces: unknown field; the nearest known one is "resources"'),
        (request(maxRounds=None), 'maxRounds: unknown field; the nearest known one is "max_rounds"'),
        (request(gang={"name": "g", "sise": 2}), 'gang.sise: unknown field; the nearest known one is "size"'),
        (request(**{"\x1b[2J": 1}), r'["\u001b[2J"]: unknown field'),
        (request(task=7), "task: expected a string, got 7; quote it"),
        (request(task=""), "task: a name or id must not be empty"),
        (request(attempt=True), "attempt: expected an integer, got true"),
        (request(attempt=-1), "attempt: expected 0 or more, got -1"),
        (request(priority=1.5), "priority: expected an integer, got 1.5"),
        (request(preemptible="no"), 'preemptible: expected true or false, got "no"'),
        (request(preempts="never"), 'preempts: expected true or false, got "never"'),
        (adoption(preempts=False), "preempts: unknown field"),
        (request(max_runtime="02:00:00"), "max_runtime: expected a duration"),
        (request(max_runtime=-1), "max_runtime: expected a duration"),
        (adoption(max_runtime=True), "max_runtime: expected a duration"),
        (member(min=0), "gang.min: expected 1 or more, got 0"),
        (member(min=3), "gang.min: expected at most the gang's size (2), got 3"),
        (member(min="1"), "gang.min: expected an integer"),
        (adoption(gang={"name": "g", "size": 2, "min": 3}), "gang.min: expected at most the gang's size"),
        (member(compact=True), "gang.compact: expected a string"),
        (member(compact=""), "gang.compact: a name or id must not be empty"),
        (request(metadata=[]), "metadata: expected an object"),
        (request(resources={"cpu": True}), "resources.cpu: expected a quantity"),
        (request(resources={"gpu": 1.5}), "resources.gpu: expected whole devices, or a share of one"),
        (request(resources={"disk": "512m"}), 'resources.disk: "512m" would be thousandths of a byte'),
        (request(static_ports=[80, 0]), "static_ports[1]: expected an integer from 1 to 65535, got 0"),
        (request(spread=["zone"]), "spread: counts the tasks of a job, so the request needs a job"),
        (request(distinct=[{"by": "node"}]), "distinct: counts the tasks of a job"),
        (request(job="j", spread=list("abcde")), "spread: expected at most 4 attributes, got 5"),
        (request(job="j", distinct=[{"by": "a", "limit": 0}]), "distinct[0].limit: expected 1 or more"),
        (request(neighbors=[{"job": "j", "min": 2, "max": 1}]), "neighbors[0].max: expected min (2) or more"),
        (request(affinities=[EXISTS]), "affinities[0].weight: this field is required"),
        (request(affinities=[EXISTS | {"weight": 101}]), "affinities[0].weight: expected an integer from -100 to 100"),
        (request(constraints=[{"any_of": []}]), "constraints[0].any_of: needs at least one group"),
        (request(constraints=[{"any_of": [[EXISTS], []]}]), "constraints[0].any_of[1]: a group needs"),
        (request(constraints=[{"any_of": [[EXISTS]], "op": "=="}]), "constraints[0].op: does not go with any_of"),
        (request(constraints=[EXISTS | {"attribute": "labels."}]), "constraints[0].attribute: a name or id must"),
        (request(deadline="2026-01-01T00:00:00"), "deadline: expected a time with an offset"),
        (requiring("exists", "x"), "constraints[0].value: exists takes no value"),
        (requiring("==", None), "constraints[0].value: this field is required with =="),
        (requiring("in", "a"), "constraints[0].value: expected a list"),
        (requiring("in", ["a", 1.1]), "constraints[0].value[1]: the number 1.1 could change as it is read; quote it"),
        (requiring("<", "low"), "constraints[0].value: expected a quantity"),
        (requiring("version", ">= 1,"), "constraints[0].value: expected terms such as"),
        (requiring("matches", "(a{1000}){1000}"), 'constraints[0].value: "(a{1000}){1000}" is not an RE2 pattern'),
        (node(labels={"": "x"}), 'labels[""]: a name or id must not be empty'),
        (node(labels={"os": None}), "labels.os: expected a string, got null"),
        (node(resources={"gpu": 0.5}), "resources.gpu: expected a whole number of devices"),
        (node(revocable={"gpu": 1}), "revocable.gpu: GPUs can't be revocable"),
        (node(ports=["9-5"]), "ports[0]: expected a port, or a rising range"),
        (adoption(gpus=[0]), "gpus: must list as many different devices as resources.gpu needs, which is 0"),
        (adoption(resources={"gpu": 2}, gpus=[1, 1]), "gpus: must list as many different devices"),
        (adoption(ports=[80], static_ports=[80]), "ports: 80 is in static_ports too"),
        (policy(retry_interval="9ms"), "retry_interval: expected 10ms or more"),
        (policy(weights={"cpu": -0.1}), "weights.cpu: expected a number, 0 or more"),
        (policy(roles={"web": {"any_of": [[{"op": "exists"}]]}}), "roles.web.any_of[0][0].attribute: this field is"),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) else "",
)
def test_invalid(event, message):
    rejection = rejection_of(event)
    assert (rejection.code, rejection.message[: len(message)]) == ("invalid", message)


def test_a_fraction_as_a_label_is_shown_as_it_was_written():
    assert 'quote it: "1.10"' in rejection_of(b'{"type": "node.update", "node": "n", "labels": {"v": 1.10}}').message


AT_LIMIT = {
    "bytes": (limits.MAX_EVENT_BYTES, lambda n: request(metadata={"a": "x" * (n - 60)})),
    "depth": (limits.MAX_DEPTH, lambda n: request(metadata=nested(n - 1))),
    "depth of a node": (limits.MAX_DEPTH, lambda n: node(metadata=nested(n - 1))),
    "depth of rules": (9, lambda n: request(constraints=[nested_rule(n)])),
    "id": (256, lambda n: request(task="\U0001f600" * n)),
    "resource name": (256, lambda n: request(resources={"r" * n: 1})),
    "resources": (256, lambda n: request(resources={f"r{i}": 1 for i in range(n)})),
    "labels": (256, lambda n: node(labels={f"k{i}": "" for i in range(n)})),
    "label key": (256, lambda n: node(labels={"k" * n: ""})),
    "label value": (limits.MAX_LABEL_VALUE_CHARS, lambda n: node(labels={"k": "v" * n})),
    "constraints": (128, lambda n: request(constraints=[EXISTS] * n)),
    "nested constraints": (128, lambda n: request(constraints=[{"any_of": [[EXISTS] * 100]}] + [EXISTS] * (n - 100))),
    "affinities": (128, lambda n: request(constraints=[EXISTS], affinities=[EXISTS | {"weight": 1}] * (n - 1))),
    "role": (128, lambda n: policy(roles={"r": {"any_of": [[EXISTS] * 100, [EXISTS] * (n - 100)]}})),
    "neighbors": (limits.MAX_COUNT_RULES, lambda n: request(neighbors=[{"job": "j"}] * n)),
    "pattern": (1024, lambda n: requiring("matches", "a" * n)),
    "list": (limits.MAX_LIST_ITEMS, lambda n: requiring("in", ["a"] * n)),
    "quantity": (2**50, lambda n: request(resources={"disk": n})),
    "integer": (2**53, lambda n: request(attempt=n)),
    "negative integer": (2**53, lambda n: request(priority=-n)),
    "gpus": (64, lambda n: node(resources={"gpu": n})),
    "adopted gpus": (64, lambda n: adoption(resources={"gpu": n})),
    "gang": (10_000, lambda n: request(gang={"name": "g", "size": n})),
    "duration": (365, lambda n: request(timeout=f"{n}d")),
    "at": (365 * 86_400, lambda n: request(at=n)),
    "ports": (limits.MAX_TASK_PORTS, lambda n: request(ports=n)),
}


@pytest.mark.parametrize(("limit", "make"), AT_LIMIT.values(), ids=AT_LIMIT)
def test_the_limit_is_accepted_and_one_more_is_too_large(limit, make):
    assert decode(json.dumps(make(limit)).encode()).cell == "default"
    assert rejection_of(make(limit + 1)).code == "too_large"


def test_brackets_inside_strings_are_not_nesting():
    assert decode(json.dumps(request(metadata={"a": '\\"' + "[" * 100})).encode()).task == "t"


@pytest.mark.parametrize(
    "field",
    [
        b'"resources": {"cpu": 1e999999999999999999999}',
        b'"timeout": 1e999',
        b'"priority": 1e999',
        b'"priority": ' + b"9" * 100_000,
        b'"metadata": {"a": 1e999}',
        b'"metadata": {"a": %b}' % (b"[" * 100_000 + b"]" * 100_000),
        b'"metadata": {"a": "%b"}' % (b"x" * 1_000_000),
        b'"constraints": [{"attribute": "a", "op": "matches", "value": "\\\\pL{1000}"}]',
        b'"constraints": [%b]' % b",".join([b'{"attribute": "a", "op": "matches", "value": "\\\\pL{50}"}'] * 128),
    ],
    ids=lambda field: field[:30].decode(),
)
def test_explosive_input_is_too_large_and_still_has_an_owner(field):
    rejection = rejection_of(b'{%b, "type": "task.request", "task": "t", "cell": "c"}' % field)
    assert (rejection.code, rejection.cell, rejection.task, rejection.is_request) == ("too_large", "c", "t", True)
    assert len(rejection.message) < 300


@pytest.mark.parametrize(
    ("raw", "cause"),
    [
        (None, "empty"),
        (b" ", "empty"),
        (b"null", "but null"),
        (b"[1, 2]", "but a list"),
        (b'{"type": "task.request", "task": "t"', "column"),
        (b'{"type": "task.request", "task": "t"} {}', "column"),
        (b'{"type": "task.request", "task": "t", "resources": {"cpu": NaN}}', "column"),
        (b'{"type": "task.request", "task": "t", "timeout": "\x93", "timeout": 1}', "not UTF-8"),
        (b'{"type": "task.request", "task": "\xff"}', "byte 35 is not UTF-8"),
        (b'{"type": "task.request", "task": "t", "metadata": {"a": "\xed\xa0\x80"}}', "not UTF-8"),
        (b'{"type": "task.request", "task": "t", "metadata": {"a": "\\ud800"}}', "surrogate"),
        (b'{"type": "task.request", "task": "\\udc00"}', "surrogate"),
    ],
)
def test_malformed(raw, cause):
    rejection = rejection_of(raw)
    assert rejection.code == "malformed"
    assert cause in rejection.message


def test_a_rejection_carries_what_could_be_read():
    got = rejection_of(request(cell="c", attempt=3, job="j", at=2, metadata={"a": 1}, ports="two"))
    assert (got.cell, got.task, got.attempt, got.job, got.at) == ("c", "t", 3, "j", 2_000_000)
    assert (bytes(got.metadata), got.is_request) == (b'{"a":1}', True)
    got = rejection_of(request(cell=1, attempt="x", job=[], at="x", metadata=1))
    assert (got.cell, got.task, got.attempt, got.job, got.at, got.metadata) == (None, "t", None, None, None, None)
    assert not rejection_of({"type": "task.release", "task": "t", "outcome": "done"}).is_request
