"""Everything that could grow has a bound, and work too large for one transaction is cut."""

import gc

import pytest

from placement_worker.engine import Budget, Hold, Limits
from placement_worker.engine.query.view import view_of
from tests.engine.rig import Rig, brief, node, release, request


@pytest.fixture
def rig():
    return Rig()


def test_the_loss_of_a_crowded_node_drains_in_slices_and_across_a_restart():
    rig = Rig(budget=Budget(work=500))
    rig.feed(node("n1"), *(request(f"t{i}") for i in range(3000)))
    rig.largest_take = 0
    rig.apply({"type": "node.remove", "node": "n1"})
    assert rig.driver.busy
    first = rig.take()
    rig.restart()
    evicted = first + rig.settle()
    assert [each["task"] for each in evicted] == [f"t{i}" for i in range(3000)]
    assert [each["seq"] for each in evicted] == list(range(3001, 6001))
    assert rig.largest_take <= 3 * 500 + 1


def test_deadlines_at_one_instant_drain_in_slices():
    rig = Rig(budget=Budget(work=100))
    rig.feed(*(request(f"t{i}", timeout=5) for i in range(2000)))
    rig.largest_take = 0
    assert brief(rig.wait(5)) == [("failed", f"t{i}") for i in range(2000)]
    assert rig.largest_take <= 2 * 100 + 1


def test_a_gang_is_never_cut():
    rig = Rig(budget=Budget(work=1, output=1))
    rig.apply(node("n1"), *(request(f"t{i}", gang={"name": "g", "size": 50}) for i in range(50)))
    rig.take()
    rig.driver.step(rig.now)
    assert len(rig.take()) == 50


def test_large_metadata_makes_slices_shorter():
    rig = Rig(budget=Budget(output=500))
    rig.apply(node("n1"), *(request(f"t{i}", metadata={"text": "x" * 100_000}) for i in range(20)))
    rig.take()
    rig.driver.step(rig.now)
    assert len(rig.take()) == 3


def test_a_full_queue_fails_newcomers_once():
    rig = Rig(limits=Limits(waiting_tasks=2))
    decisions = rig.feed(request("a"), request("b"), request("c"), request("c"))
    assert [(each["task"], each["reason"]) for each in decisions if each["type"] == "task.failed"] == [
        ("c", "overloaded")
    ]
    assert [rejection.code for rejection in rig.rejections] == ["duplicate"]


def test_only_the_latest_ended_attempts_are_remembered():
    rig = Rig(limits=Limits(ended_attempts=2))
    rig.feed(node("n1"), release("a"), release("b"), release("c"))
    assert brief(rig.feed(request("a"), request("b"))) == [("assigned", "a")]


def test_a_task_in_a_crash_loop_keeps_a_short_record(rig):
    rig.feed(node("n1"))
    for attempt in range(200):
        rig.feed(request("t", attempt=attempt))
        rig.feed(release("t", attempt=attempt))
    assert len(rig.stored[b'["task","default","t"]']) < 1000
    assert rig.feed(request("t", attempt=0)) == []
    assert [rejection.code for rejection in rig.rejections] == ["duplicate"]


def test_a_cell_holds_256_resource_names_and_can_swap_them(rig):
    rig.feed(node("n1", resources={f"r{i}": 1 for i in range(256)}), node("n2", resources={"one-more": 1}))
    assert [rejection.code for rejection in rig.rejections] == ["too_large"]
    decisions = rig.feed(node("n1", resources={"one-more": 1}), request("t", resources={"one-more": 1}))
    assert brief(decisions) == [("assigned", "t")]


def test_totals_past_64_bits_do_not_wrap(rig):
    adoptions = [{"type": "task.adopt", "task": f"a{i}", "node": "n1", "resources": {"disk": "1Pi"}} for i in range(20)]
    rig.feed(node("n1", resources={"disk": "1Pi"}), *adoptions)
    assert brief(rig.feed(request("t", resources={"disk": "1Pi"}))) == [("waiting", "t")]
    assert brief(rig.feed(*(release(f"a{i}") for i in range(20))))[-1] == ("assigned", "t")


def test_a_last_round_beyond_the_calendar_sets_no_timer(rig):
    rig.feed(request("t", max_rounds=2**40, timeout=0, reserve_after=0))
    assert rig.engine.wake_at is None


def test_an_emptied_cell_leaves_only_its_counters_and_its_seq_goes_on(rig):
    rig.feed(node("n1", version=1), request("t", job="j"))
    rig.feed(release("t", outcome="failed"), {"type": "node.remove", "node": "n1", "version": 2})
    rig.wait(3670)
    assert not rig.engine.cells
    assert list(rig.stored) == [b'["cell","default"]']
    rig.restart()
    assert [each["seq"] for each in rig.feed(request("t"))] == [3]


def test_a_cell_that_decided_nothing_leaves_nothing(rig):
    rig.feed(node("n1", cell="typo"))
    rig.feed({"type": "node.remove", "node": "n1", "cell": "typo"})
    assert (rig.stored, rig.engine.cells, rig.engine.dormant) == ({}, {}, {})


@pytest.mark.parametrize(
    "event",
    [
        {"type": "policy.update"},
        {"type": "policy.update", "strategy": None},
        {"type": "node.remove", "node": "n1"},
        {"type": "node.update", "node": "n1", "state": "ready"},
    ],
)
def test_an_event_that_changes_nothing_in_a_new_cell_stores_nothing(rig, event):
    rig.feed(event)
    assert rig.stored == {}


def test_past_the_limit_on_cells_new_ones_are_refused_and_old_ones_go_on():
    rig = Rig(limits=Limits(active_cells=2))
    decisions = rig.feed(*(node("n1", cell=cell) for cell in "abc"), request("t", cell="a"))
    assert brief(decisions) == [("assigned", "t")]
    assert [(rejection.code, rejection.cell) for rejection in rig.rejections] == [("too_large", "c")]


def test_stopping_tasks_of_the_longest_removed_nodes_are_dropped_first():
    rig = Rig(limits=Limits(stopping_on_removed_nodes=10))
    for index in range(11):
        rig.feed(node(f"n{index}"), request(f"t{index}"))
        rig.feed({"type": "node.remove", "node": f"n{index}"})
    decisions = rig.feed(node("n0"), node("n10"), request("a"), request("b"))
    assert [each.get("after") for each in decisions] == [None, [{"task": "t10", "attempt": 0}]]


def test_a_dropped_engine_leaves_no_task_behind():
    """Tasks are not tracked by the garbage collector, so one in a reference cycle would never be freed."""
    rig = Rig()
    gang = {"name": "g", "size": 2}
    rig.feed(node("n1"), request("placed"), *(request(f"g{i}", gang=gang, resources={"cpu": 9}) for i in range(2)))
    cluster = type(rig.engine.cells["default"].state.cluster)
    gc.collect()
    before = sum(isinstance(each, cluster) for each in gc.get_objects())
    del rig
    gc.collect()
    assert sum(isinstance(each, cluster) for each in gc.get_objects()) == before - 1


def test_while_input_is_behind_no_task_fails_on_its_rounds_and_nothing_is_forgotten(rig):
    rig.feed(release("early"))
    rig.driver.hold = Hold.EXPIRY
    rig.wait(7200)
    assert brief(rig.feed(request("early"), request("a", max_rounds=1), request("b", max_rounds=1))) == [
        ("waiting", "a"),
        ("waiting", "b"),
    ]
    assert [rejection.code for rejection in rig.rejections] == ["duplicate"]
    assert brief(rig.feed(release("b"))) == [("failed", "b")]
    rig.driver.hold = Hold.NONE
    assert [(each["task"], each["reason"]) for each in rig.settle()] == [("a", "max_rounds_exceeded")]


def test_equal_tasks_are_one_group_however_many_hold_reservations(rig):
    rig.feed(*(node(f"n{i}") for i in range(500)), *(request(f"t{i}", resources={"cpu": 3}) for i in range(560)))
    rig.wait(11)
    groups = view_of(rig.engine, "default").waiting_groups()
    assert [(group.reason, group.tasks) for group in groups] == [("short of cpu", 60)]


def test_an_event_applied_in_the_middle_of_a_round_waits_for_its_end():
    rig = Rig(budget=Budget(work=1))
    rig.apply(node("n1"), request("a"), request("b"))
    rig.driver.step(rig.now)
    assert rig.driver.busy
    assert brief(rig.feed(release("b"))) == [("assigned", "a"), ("assigned", "b"), ("released", "b")]
