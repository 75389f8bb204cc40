"""State that a release has stored must open in every later one.

`formats/N.state.jsonl` holds a state topic of format N, as key and value. Never write such a file again: a new format
gets a new one.
"""

import json
from pathlib import Path

import pytest

from placement_worker.engine import FORMAT_VERSION, StateError
from tests.engine.rig import Rig, brief, node, release, request
from tests.support.restoring import restore

FORMATS = Path(__file__).parent / "formats"
VERSIONS = range(1, FORMAT_VERSION + 1)
WORDING = ("message",)


def lines(name):
    return [json.loads(line) for line in (FORMATS / name).read_text().splitlines()]


def records(version):
    return [(key.encode(), value.encode()) for key, value in lines(f"{version}.state.jsonl")]


@pytest.mark.parametrize("version", VERSIONS)
def test_a_stored_cell_carries_on_as_it_would_have(version):
    rig = Rig(restore(records(version)), seconds=30)
    decisions = rig.settle()
    for event in lines(f"{version}.events.jsonl"):
        decisions += rig.feed(event) + rig.wait(1)
    decisions += rig.wait(600)
    found = [{name: value for name, value in each.items() if name not in WORDING} for each in decisions]
    rejected = [{"type": "event.rejected", "code": each.code, "task": each.task} for each in rig.rejections]
    assert found + rejected == lines(f"{version}.output.jsonl")


def test_the_fixtures_have_every_kind_of_record():
    kinds = {json.loads(key)[0] for version in VERSIONS for key, _ in records(version)}
    assert kinds == {"cell", "policy", "node", "task", "stopping", "failures", "mix", "queue", "disruption", "move"}


def test_a_task_that_format_1_stored_without_its_gpus_gets_them():
    stored = {
        b'["node","default","n1"]': b'[1,["ready",null,null,null,{},[["gpu",2000]],[],[],[],{},1767225600000000],null]',
        b'["task","default","old"]': b'[1,[0,null,[["gpu",2000]],{},null,[null,null,null,null,["n1",null,[],[]]],null,'
        b'1767225600000000,"n1",1,[],[],[]],null,[]]',
        b'["cell","default"]': b"[1,1,2,1,4,1,0,null,null,1767225600000000]",
    }
    rig = Rig(restore(stored.items()))
    assert brief(rig.feed(request("new", resources={"gpu": 1}))) == [("waiting", "new")]
    assert b'"n1",1,[0,1]' in rig.stored[b'["task","default","old"]']
    assert brief(rig.feed(release("old"))) == [("released", "old"), ("assigned", "new")]


@pytest.mark.parametrize(
    ("fields", "version"),
    [
        ({"gang": {"name": "g", "size": 2, "min": 2}, "preempts": True, "max_runtime": 0}, 1),
        ({"max_runtime": 5}, 2),
        ({"preempts": False}, 2),
        ({"queue": "default"}, 1),
        ({"queue": "ml"}, 2),
        ({"job": "j", "neighbors": [{"job": "k", "max": 0}], "distinct": [{"by": "node"}], "spread": ["zone"]}, 1),
        ({"labels": {"a": "b"}}, 2),
        ({"handover": "stop_first"}, 2),
        ({"movable": False}, 2),
        ({"tolerations": [{"matches": "a"}]}, 2),
        ({"neighbors": [{"job": "k", "max": 0, "mutual": True}]}, 2),
        ({"skew": [{"by": "node", "match": []}]}, 2),
        ({"job": "j", "spread": [{"by": "zone", "shares": {"a": 1}}]}, 2),
        ({"gang": {"name": "g", "size": 2, "min": 1}}, 2),
        ({"gang": {"name": "g", "size": 2, "compact": "rack"}}, 2),
    ],
)
def test_only_state_that_uses_something_new_stands_in_the_way_of_a_rollback(fields, version):
    rig = Rig()
    rig.feed(node("n1"), request("t", **fields))
    assert max(json.loads(value)[0] for value in rig.stored.values()) == version
    rig.feed(release("t"))
    assert max(json.loads(value)[0] for value in rig.stored.values()) == 1


@pytest.mark.parametrize(
    ("new", "undo"),
    [
        (node("n1", lease=10), node("n1", lease=0)),
        (node("n1", state="draining"), node("n1", state="ready")),
        (node("n1", bad_gpus=[0]), node("n1", bad_gpus=[])),
        ({"type": "task.update", "task": "t", "priority": 1}, release("t")),
        ({"type": "policy.update", "lease_grace": 1}, {"type": "policy.update", "reset": True, "timeout": 5}),
    ],
)
def test_what_is_new_can_be_undone_for_a_rollback(new, undo):
    rig = Rig()
    rig.feed(node("n1"), request("t"), new)
    assert max(json.loads(value)[0] for value in rig.stored.values()) == 2
    rig.feed(undo)
    assert max(json.loads(value)[0] for value in rig.stored.values()) == 1


def test_a_newer_format_is_refused_by_its_number():
    with pytest.raises(StateError, match=f"format version {FORMAT_VERSION + 1}"):
        restore([(b'["anything","new"]', b"[%d,{}]" % (FORMAT_VERSION + 1))])


@pytest.mark.parametrize(
    "record",
    [(b"junk", b"[1,2]"), (b'["task","default","t"]', b"junk"), (b'["task","default","t"]', b'[1,"junk"]')],
)
def test_a_damaged_record_is_refused(record):
    with pytest.raises(StateError, match="damaged"):
        restore([*records(1), record])
