"""The metrics that say why a cell's tasks wait, what its nodes do, and whether a partition makes progress."""

import re
import time

import pytest
from opentelemetry.sdk.util.instrumentation import InstrumentationScope

from placement_worker.engine.query.view import CellView
from placement_worker.observe import census
from placement_worker.observe.cell_decisions import CellDecisions
from placement_worker.observe.census import Census
from placement_worker.observe.metrics import MAX_CELLS, Metrics
from placement_worker.observe.otel.producer import Producer
from placement_worker.observe.prometheus import exposition
from placement_worker.observe.waits import REASONS, reason_label
from tests.kafka.bed import node, release, request
from tests.observe.rounds import START, Rounds
from tests.observe.site import samples
from tests.observe.test_metrics import Held
from tests.support.workers import ROOT

OLDEST, BY_REASON = "placement_tasks_longest_wait_seconds", "placement_tasks_waiting_by_reason"
PATIENT = {"type": "policy.update", "timeout": 0}


class Watched:
    """An engine, and the metrics of a worker that holds it."""

    def __init__(self, monkeypatch):
        self.rounds, self.metrics, self.now = Rounds(), Metrics(), 0
        self.worker = Held(self.rounds.engine)
        self.census = Census(self.worker)
        monkeypatch.setattr(time, "time_ns", lambda: START * 1000 + self.now * 10**9)
        monkeypatch.setattr(census, "_FRESH_SECONDS", -1)
        for name in ("_WORK_SECONDS", "_WAITS_WORK_SECONDS", "_WAITS_SHARE_OF_TIME"):
            monkeypatch.setattr(census, name, float("inf"))

    def run(self, *events, at=0):
        self.now = at
        self.metrics.committed(self.rounds.run(*events, at=at))

    async def series(self, name):
        """Those that are not 0, by their labels' values."""
        self.metrics.set_gauges(self.worker, await self.census.take(with_waits=True))
        found = samples(exposition(self.metrics.families))
        return {key[1:]: value for key, value in found.items() if key[0] == name and value}


@pytest.fixture
def watched(monkeypatch):
    return Watched(monkeypatch)


async def test_waiting_tasks_are_summed_by_a_code_that_holds_no_users_text(watched):
    ssd, here = {"attribute": "disk", "op": "==", "value": "ssd"}, {"attribute": "node", "op": "==", "value": "n1"}
    watched.run(
        node(cpu=1),
        *(request("cpu", 2), request("private", resources={"private": 1})),
        *(request("first", constraints=[ssd]), request("second", constraints=[here, ssd])),
        request("member", gang={"name": "g", "size": 2}),
        request("t", cell="bare"),
    )
    assert await watched.series(BY_REASON) == {
        ("default", "resource"): 2,
        ("default", "constraint"): 2,
        ("default", "gang_incomplete"): 1,
        ("bare", "no_nodes"): 1,
    }


def test_each_check_in_the_manual_has_a_reason_and_nothing_else_has():
    section = (ROOT / "docs" / "rules.md").read_text().partition("The engine checks every node")[2]
    checks = re.findall(r"(?:^1\. |\[)`(.+?)`", section.partition("Then it ranks")[0], re.MULTILINE)
    assert len(checks) > 10 and "other" not in map(reason_label, checks)
    assert reason_label("disk == ssd") == "other"
    assert all(f"`{reason}`" in (ROOT / "docs" / "monitoring.md").read_text() for reason in REASONS)


async def test_a_fault_in_explaining_costs_only_the_reasons(watched, monkeypatch):
    monkeypatch.setattr(CellView, "waiting_groups", lambda *_: 1 / 0)
    watched.run(request("t"))
    assert await watched.series(BY_REASON) == {("default", "other"): 1}


async def test_the_oldest_tasks_age_grows_while_the_cell_cant_be_read(watched):
    watched.run(PATIENT, node(cpu=1), request("old", 2))
    watched.run(request("urgent", 2, priority=9), at=10)
    assert await watched.series(OLDEST) == {("default",): 10}
    watched.worker.engine, watched.now = None, 100
    assert await watched.series(OLDEST) == {("default",): 100}
    watched.worker.engine = watched.rounds.engine
    watched.run(release("old"), at=110)
    assert await watched.series(OLDEST) == {("default",): 100}
    watched.run(release("urgent"), at=120)
    assert await watched.series(OLDEST) == await watched.series(BY_REASON) == {}


async def test_a_queues_longest_wait_grows_too(watched):
    watched.run(PATIENT, request("t", queue="q"))
    watched.now = 10
    before = await watched.series("placement_queue_longest_wait_seconds")
    watched.worker.engine = None
    assert (await watched.series("placement_queue_longest_wait_seconds"))["default", "q"] > before["default", "q"] >= 10


async def test_waits_are_read_only_for_the_metrics_and_only_for_their_share_of_time(watched, monkeypatch):
    monkeypatch.setattr(census, "_WAITS_SHARE_OF_TIME", 1e-12)
    calls, explain = [], CellView.waiting_groups
    monkeypatch.setattr(CellView, "waiting_groups", lambda *given: calls.append(1) or explain(*given))
    watched.run(request("t"))
    await watched.census.take()
    assert not calls
    assert await watched.series(BY_REASON) == await watched.series(BY_REASON) == {("default", "no_nodes"): 1}
    assert len(calls) == 1


async def test_each_node_is_in_one_state_and_an_evicted_task_is_stopping(watched):
    states = "ready", "cordoned", "draining", "down"
    watched.run(node("lost", lease=1), request("t"))
    watched.run(
        *(node(state, state=state) for state in states), *(node(f"s-{s}", state=s, lease=400) for s in states[:3])
    )
    for at in (1, 301, 400):
        watched.run(at=at)
    expected = dict.fromkeys([*states, "lost"], 1) | {"silent": 3}
    assert await watched.series("placement_nodes_by_state") == {("default", name): n for name, n in expected.items()}
    assert await watched.series("placement_tasks_stopping") == {("default",): 1}
    watched.run(release("t"), at=401)
    assert await watched.series("placement_tasks_stopping") == {}


async def test_decisions_are_counted_by_cell_in_rounds_of_one_cell_and_of_several(watched):
    watched.run(node(), request("a"), request("b"))
    watched.run(request("c"), request("a", cell="eu"))
    watched.run(release("a", cell="eu"))
    assert await watched.series("placement_cell_decisions_total") == {
        ("default", "task.assigned"): 3,
        ("eu", "task.waiting"): 1,
        ("eu", "task.failed"): 1,
    }


async def test_many_cells_stay_bounded_and_a_large_latecomer_gets_its_name(watched):
    watched.run(*(request("t", cell=f"c{number}") for number in range(2 * MAX_CELLS)))
    counts = watched.metrics.cell_decisions.points
    assert (len({cell for cell, _ in counts}), sum(counts.values())) == (MAX_CELLS + 1, 2 * MAX_CELLS)
    watched.now = 5
    reasons = await watched.series(BY_REASON)
    assert (len(reasons), reasons["", "no_nodes"], (await watched.series(OLDEST))["",]) == (MAX_CELLS + 1, MAX_CELLS, 5)
    watched.run(node(cell="large"), at=5)
    await watched.series(OLDEST)
    watched.run(request("t", cell="large"), at=5)
    assert (await watched.series("placement_cell_decisions_total"))["large", "task.assigned"] == 1
    assert len({cell for cell, _ in watched.metrics.cell_decisions.points}) == MAX_CELLS + 1


def test_a_cell_that_gets_its_series_back_sends_no_negative_delta():
    counter = CellDecisions(1)
    producer = Producer(InstrumentationScope("test"), lambda: [counter], deltas=True)
    counter.prefer(["a"])
    counter.add(5, "a", "task.assigned")
    producer.produce()
    for cell in "ba":
        counter.prefer([cell])
    counter.add(2, "a", "task.assigned")
    assert sum(point.value for point in producer.produce()[0].metrics[0].data.data_points) == 2


async def test_the_last_commit_is_of_a_held_partition_and_a_second_restore_is_no_progress(watched):
    name, metrics = "placement_last_commit_timestamp_seconds", watched.metrics
    for partition in (0, 1):
        metrics.restored(partition, 0, 0)
    assert (await watched.series(name)).keys() == {("0",)}
    watched.run(node(), at=7)
    metrics.restored(0, 0, 0)
    assert (await watched.series(name))["0",] - START / 1e6 == pytest.approx(7.008)
    metrics.released(0)
    assert await watched.series(name) == {}
