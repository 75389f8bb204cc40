import subprocess

import pytest
from opentelemetry.sdk.util.instrumentation import InstrumentationScope

from placement_worker.observe.census import Census
from placement_worker.observe.metrics import MAX_CELLS, MAX_RESOURCES, Metrics
from placement_worker.observe.observer import NotServingError, PartitionStatus
from placement_worker.observe.otel.producer import Producer
from placement_worker.observe.prometheus import exposition
from placement_worker.observe.telemetry import Telemetry
from tests.kafka.bed import node, release, request
from tests.observe.rounds import Rounds
from tests.observe.site import samples
from tests.observe.texts import HOSTILE
from tests.observe.tools import require


class Held:
    """A worker that holds one engine."""

    def __init__(self, engine):
        self.engine, self.held = engine, [PartitionStatus(0, "serving", 7, None, [])]

    def partitions(self):
        return self.held

    def standbys(self):
        return []

    async def read(self, partition, look):
        if self.engine is None:
            raise NotServingError
        return look(self.engine)


def test_promtool_accepts_a_running_workers_metrics(site):
    text = site.request("/metrics").body
    checked = subprocess.run([require("promtool"), "check", "metrics"], input=text, capture_output=True)
    assert (checked.returncode, checked.stdout + checked.stderr) == (0, b"")


def test_a_running_worker_counts_what_it_committed(site):
    found = samples(site.request("/metrics").body)
    assert found["placement_decisions_total", "no_fit", "task.waiting"] >= 5
    assert found["placement_input_rejected_total", "invalid"] == 1
    assert found["placement_restores_total",] == found["placement_partitions", "serving"] == 1
    assert found["placement_input_lag", "0"] == 0
    assert found["placement_tasks_waiting", "default"] == 4
    assert found["placement_resource_used", "default", "cpu"] == 6
    assert found["placement_resource_capacity", "default", "cpu"] == 24
    assert found["placement_resource_used", HOSTILE, HOSTILE] == 1
    assert found["placement_commit_duration_seconds_sum",] > 0


def test_decisions_and_waits_are_counted_exactly():
    rounds, metrics = Rounds(), Metrics()
    for at, events in [
        (0, [node(cpu=2), request("a"), request("b"), request("c"), request("d"), request("e", max_rounds=1)]),
        (1, [release("a")]),
        (4, [release("b", outcome="failed"), request("a")]),
        (5, [{"type": "node.remove", "node": "n1"}]),
    ]:
        metrics.committed(rounds.run(*events, at=at))
    found = samples(exposition(metrics.families))

    def series(name):
        return {key[1:]: value for key, value in found.items() if key[0] == name and value}

    assert series("placement_decisions_total") == {
        ("", "task.assigned"): 4,
        ("no_fit", "task.waiting"): 2,
        ("max_rounds_exceeded", "task.failed"): 1,
        ("finished", "task.released"): 1,
        ("failed", "task.released"): 1,
        ("node_removed", "task.evicted"): 2,
    }
    assert series("placement_input_rejected_total") == {("duplicate",): 1}
    waits = series("placement_task_wait_seconds_bucket")
    assert [waits[bound,] for bound in ("0.001", "0.5", "1.0", "2.5", "5.0", "+Inf")] == [2, 2, 3, 3, 4, 4]
    assert found["placement_task_wait_seconds_sum",] == 5
    assert found["placement_round_duration_seconds_sum",] == pytest.approx(4 * 0.004)


async def test_label_values_stay_bounded_and_totals_stay_right():
    rounds, metrics = Rounds(), Metrics()
    for number in range(2 * MAX_CELLS):
        own = {f"r{number}-{index}": 1 for index in range(2 * MAX_RESOURCES)}
        cell = f"c{number}"
        rounds.run(node(cell=cell, resources=own | {"zz": 1}), node("n2", cell=cell, resources={"zz": 1}))
        rounds.run(request("t", cell=cell))
    worker = Held(rounds.engine)
    metrics.set_gauges(worker, await Census(worker).take())

    assert len(metrics.waiting.points) == MAX_CELLS + 1
    assert sum(metrics.waiting.points.values()) == 2 * MAX_CELLS
    assert len(metrics.capacity.points) <= (MAX_CELLS + 1) * MAX_RESOURCES
    cells = {cell for cell, _ in metrics.capacity.points}
    assert cells and all((cell, "zz") in metrics.capacity.points for cell in cells), "the commonest resource is kept"


async def test_figures_outlast_a_restore_but_not_a_handover(monkeypatch):
    monkeypatch.setattr("placement_worker.observe.census._FRESH_SECONDS", -1)
    rounds = Rounds()
    rounds.run(node())
    worker = Held(rounds.engine)
    census = Census(worker)
    before = await census.take()
    worker.engine = None
    assert await census.take() == before != {}
    worker.held = []
    assert await census.take() == {}


@pytest.mark.parametrize(("deltas", "expected"), [(False, [1, 3, 3]), (True, [1, 2, 0])])
def test_otlp_sums_are_cumulative_or_deltas(deltas, expected):
    rounds, metrics = Rounds(), Metrics()
    producer = Producer(InstrumentationScope("test"), lambda: metrics.families, deltas=deltas)
    assigned, waits = [], []
    for events in ([node(), request("a")], [request("b"), request("c")], []):
        metrics.committed(rounds.run(*events))
        points = {metric.name: metric.data.data_points for metric in producer.produce()[0].metrics}
        assigned += [p.value for p in points["placement.decisions"] if p.attributes == {"type": "task.assigned"}]
        waits += [point.count for point in points["placement.task.wait"]]
    assert assigned == waits == expected


def test_a_fault_in_telemetry_is_logged_once_and_goes_no_further(monkeypatch, caplog):
    monkeypatch.setattr(Metrics, "committed", lambda *_: 1 / 0)
    telemetry = Telemetry()
    for _ in range(3):
        telemetry.committed(Rounds().run(node()))
    assert caplog.messages == ["telemetry is incomplete"]
