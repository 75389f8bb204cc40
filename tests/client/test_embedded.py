"""The embedded engine, its snapshots, and the views behind them."""

import subprocess
import sys
from datetime import UTC, datetime, timedelta
from functools import partial

import numpy as np
import pytest

import placement_worker
from placement_worker import EmbeddedEngine, EventRejected, Step, TaskAssigned, TaskFailed, Use
from placement_worker.client import TaskRequest
from placement_worker.engine.query.tasks import TaskFilter
from placement_worker.engine.query.view import view_of
from tests.oracle.histories import random_history
from tests.oracle.hosted_engine import HostedEngine
from tests.oracle.playback import play

T0 = datetime(2027, 3, 1, tzinfo=UTC)
SSD = {"attribute": "disk", "op": "==", "value": "ssd"}


def request(task, cpu=1, **fields):
    return {"type": "task.request", "task": task, "resources": {"cpu": cpu}} | fields


@pytest.fixture
def engine():
    engine = EmbeddedEngine()
    disks = {"a": "hdd", "b": "ssd", "c": "ssd"}
    nodes = [{"type": "node.update", "node": n, "resources": {"cpu": 4}, "labels": {"disk": disks[n]}} for n in disks]
    engine.step(nodes, T0)
    return engine


def test_decisions_are_typed_and_are_the_callers_own(engine):
    first, second = engine.step([request("t", metadata={"owner": ["x"]}), TaskRequest(task="u", resources={"cpu": 1})])
    assert (type(first), first.node, first.metadata) == (TaskAssigned, "a", {"owner": ["x"]})
    first.resources["cpu"] = 99
    assert second.resources == engine.step([request("v", np.int64(1))])[0].resources == {"cpu": 1}


def test_a_bad_event_is_reported_and_the_rest_go_on(engine):
    rejected, failed, assigned = engine.step([request("bad", "lots"), request("good")], T0)
    assert (type(rejected), rejected.source["line"], failed.reason) == (EventRejected, 1, "invalid")
    assert assigned.task == "good"


def test_a_callers_mistake_changes_nothing(engine):
    with pytest.raises(TypeError, match="type object"):
        engine.step([request("t"), request("u", object())], T0)
    with pytest.raises(TypeError, match="list of events"):
        engine.step(request("t"), T0)
    with pytest.raises(ValueError, match="time zone"):
        engine.step([request("t")], datetime(2027, 3, 1))
    with pytest.raises(ValueError, match="policy: strategy"):
        EmbeddedEngine({"strategy": "best"})
    assert not engine.snapshot().placed


def test_timers_fire_at_the_step_that_it_asks_for(engine):
    engine.step([request("t", 9, timeout=5)], T0)
    assert engine.next_step_at == T0 + timedelta(seconds=5)
    (failed,) = engine.step(now=engine.next_step_at)
    assert (type(failed), failed.reason) == (TaskFailed, "deadline_exceeded")


def test_a_snapshot_stays_as_it_was(engine):
    engine.step([request("t", 3), request("low", 9), request("high", 9, priority=1)], T0)
    before = engine.snapshot()
    before.nodes["b"].labels["disk"] = "changed by the caller"
    engine.step([{"type": "task.release", "task": "t"}, {"type": "node.remove", "node": "c"}], T0)
    after = engine.snapshot()
    assert (before.placed["t"].node, before.nodes["a"].resources["cpu"]) == ("a", Use(3, 4))
    assert (list(before.waiting), list(before.nodes)) == (["high", "low"], ["a", "b", "c"])
    assert after.version > before.version
    assert (dict(after.placed), after.nodes["b"].labels) == ({}, {"disk": "ssd"})
    with pytest.raises(TypeError):
        after.nodes["x"] = after.nodes["a"]
    assert engine.snapshot("other").summary.nodes == 0


@pytest.mark.parametrize(("strategy", "order"), [("fair", "bac"), ("binpack", "abc")])
def test_nodes_come_in_strategy_order_with_closed_ones_last(engine, strategy, order):
    engine.step([request("t", 3), {"type": "node.update", "node": "c", "state": "cordoned"}], T0)
    engine.step([{"type": "policy.update", "strategy": strategy}], T0)
    assert "".join(node.node for node in engine.snapshot().ranked_nodes) == order


def test_explain_goes_rule_by_rule(engine):
    engine.step([request("t", 5, constraints=[SSD], job="j", distinct=[{"by": "node"}])], T0)
    why = engine.explain("t")
    assert why.steps == (
        Step("state", "takes new tasks", 0, 3),
        Step("constraint:0", "disk == ssd", 1, 2),
        Step("distinct:0", "at most 1 of the job per node", 0, 2),
        Step("resource:cpu", "5 cpu free", 2, 0),
    )
    assert (why.explanation.closest.node, why.explanation.closest.short) == ("b", {"cpu": 1})
    assert engine.explain("unknown") is None


def test_pages_add_up_to_the_whole(engine):
    engine.step([request(f"t{index}") for index in range(20)], T0)
    view = view_of(engine._engine, "default")
    placed = partial(view.tasks, TaskFilter(states=("placed",)))
    for page_of, total in ((placed, 12), (view.waiting_tasks, 8), (view.nodes, 3)):
        pages = [page_of(offset, 5) for offset in range(0, 25, 5)]
        assert {page.total for page in pages} == {total} == {len(page_of().items)}
        assert tuple(item for page in pages for item in page.items) == page_of().items
    assert [task.task for task in view.tasks(TaskFilter(node="a", states=("placed",)), 1, 2).items] == ["t3", "t6"]


def test_waiting_tasks_are_grouped_by_reason_with_bounded_work(engine):
    gang = request("member", gang={"name": "g", "size": 2})
    engine.step([gang, *(request(f"t{n}", 5) for n in range(9)), *(request(f"u{n}", 6 + n) for n in range(40))], T0)
    groups = view_of(engine._engine, "default").waiting_groups()
    assert [(group.reason, group.tasks) for group in groups] == [
        ("short of cpu", 39),
        ("gang_incomplete", 1),
        ("other", 10),
    ]


class Watched(HostedEngine):
    def commit(self, restart_chance):
        super().commit(restart_chance)
        for name in list(self.driver.engine.cells):
            view = view_of(self.driver.engine, name)
            assert sum(group.tasks for group in view.waiting_groups()) == view.summary().waiting
            view.nodes(by_strategy=True)
            for task in view.waiting_tasks(0, 3).items:
                assert view.explain(task.task).message


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
def test_looking_between_the_slices_of_a_round_changes_no_decision(seed):
    history = random_history(seed, ("fair", "binpack", "defrag"))
    assert play(Watched(budget=1), history) == play(HostedEngine(budget=1), history)


def test_every_public_name_is_there_and_none_is_imported_early():
    classes = set(placement_worker.__all__) - {"AnyDecision"}
    assert all(getattr(placement_worker, name).__name__ == name for name in classes)
    assert placement_worker.AnyDecision == placement_worker.Decision | placement_worker.NodeStatus
    assert not hasattr(placement_worker, "Engine")
    heavy = "{'numpy', 'aiokafka', 'opentelemetry', 'aiohttp'}"
    code = f"import sys, placement_worker.cli; print(sorted({heavy} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
