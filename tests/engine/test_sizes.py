"""No input makes a record or a transaction too large to write, or keeps a real cell out."""

import msgspec
import pytest

from placement_worker.engine import Limits
from tests.engine.rig import Rig, brief, node, release, request


def gang(size, **fields):
    return [request(f"g{i}", gang={"name": "g", "size": size}, **fields) for i in range(size)]


def reasons(decisions):
    return {each.get("reason") for each in decisions}


def test_a_gang_past_the_limit_in_bytes_is_refused_member_by_member():
    rig = Rig()
    decisions = rig.feed(node("n1"), *gang(400, metadata={"text": "x" * 100_000}))
    refused = [each for each in decisions if each["type"] == "task.failed"]
    assert len(refused) == len(rig.rejections) == 400 - 250
    assert (rig.rejections[0].code, refused[0]["message"]) == (
        "too_large",
        "gang: the waiting members' rules and metadata are past the limit of 48 MiB",
    )


@pytest.mark.parametrize(("op", "refused"), [("matches", 44), ("!=", 0)])
def test_a_gang_may_pin_each_member_but_not_give_each_its_own_pattern(op, refused):
    rig = Rig()
    rules = [[{"any_of": [[{"attribute": "hostname", "op": op, "value": f"h{i}"}]]}] for i in range(300)]
    rig.feed(node("n1"), *(member | {"constraints": rule} for member, rule in zip(gang(300), rules, strict=True)))
    assert [rejection.code for rejection in rig.rejections] == ["too_large"] * refused


def test_the_largest_gang_fits_with_a_kibibyte_of_metadata_each():
    decisions = Rig().feed(node("n1"), *gang(10_000, metadata={"text": "x" * 1024}))
    assert {each["type"] for each in decisions} == {"task.assigned"}


def test_a_gang_whose_assignments_would_each_name_many_stopping_tasks_fails():
    rig = Rig()
    rig.feed(node("n1"), *(request(f"old{i}") for i in range(1000)))
    rig.feed(node("n1", state="down"), node("n1", state="ready"))
    decisions = rig.feed(*gang(3000))
    assert (len(decisions), reasons(decisions)) == (3000, {"too_large"})
    assert (
        decisions[0]["message"]
        == "Placing it would publish over 64 MiB at once, in 3,000 assignment(s) and 0 eviction(s)."
    )
    assert len(rig.feed(request("single"))[0]["after"]) == 1000


@pytest.mark.parametrize(("id_length", "placed"), [(8, True), (250, False)])
def test_a_task_preempts_only_as_many_as_its_assignment_can_name(id_length, placed):
    rig = Rig(limits=Limits(after_kib=100))
    small = (request(f"{i:0{id_length}}", resources={"cpu": "10m"}, preemptible=True) for i in range(400))
    rig.feed(node("n1"), *small)
    decisions = rig.feed(request("big", resources={"cpu": 4}, priority=1))
    assert (len(decisions), decisions[-1].get("reason")) == ((401, None) if placed else (1, "too_large"))
    assert len(msgspec.json.encode(decisions[-1])) < 100 * 1024


def test_evictions_count_towards_the_limit_on_a_placement():
    rig = Rig(limits=Limits(placement_kib=1024))
    heavy = {"resources": {"cpu": 0.5}, "preemptible": True, "metadata": {"text": "x" * 100_000}}
    rig.feed(node("n1"), *(request(f"t{i}", **heavy) for i in range(8)))
    assert reasons(rig.feed(request("all", resources={"cpu": 4}, priority=1))) == {"too_large"}
    assert brief(rig.feed(request("some", resources={"cpu": 1}, priority=1)))[-1] == ("assigned", "some")


def test_cells_that_only_remember_give_way_oldest_first():
    rig = Rig(limits=Limits(active_cells=3))
    for cell in "abc":
        rig.feed(release("t", cell=cell))
        rig.wait(20)
    assert brief(rig.feed(request("t", cell="real"), node("n1", cell="real"))) == [("assigned", "t")]
    assert (sorted(rig.engine.cells), rig.rejections) == (["b", "c", "real"], [])
    rig.restart()
    assert sorted(rig.engine.cells) == ["b", "c", "real"]


def test_cells_without_nodes_never_keep_out_one_with_nodes_and_a_refused_request_is_answered():
    rig = Rig(limits=Limits(active_cells=3))
    rig.feed(*(request("t", cell=cell) for cell in "abc"))
    for seq in (1, 2):
        (failure,) = rig.feed(request("t", cell="d"))
        assert (failure["reason"], failure["seq"]) == ("invalid", seq)
    assert brief(rig.feed(node("n1", cell="real"), request("t", cell="real"))) == [("assigned", "t")]


def test_names_that_requests_have_used_up_leave_room_for_a_cell_with_nodes():
    rig = Rig(limits=Limits(active_cells=2, cell_names=4))
    for cell in "abcdefg":
        rig.feed(request("t", cell=cell, resources={"gpu": 1.5}))
    assert len(rig.engine.dormant) == 4
    assert brief(rig.feed(node("n1", cell="real"), request("t", cell="real"))) == [("assigned", "t")]
