import subprocess

import pytest
from opentelemetry.sdk.util.instrumentation import InstrumentationScope

from placement_worker.observe.census import Census
from placement_worker.observe.metrics import MAX_CELLS, MAX_RESOURCES, Metrics
from placement_worker.observe.observer import NotServingError, PartitionStatus
from placement_worker.observe.otel.producer import Producer
from placement_worker.observe.prometheus import exposition
from placement_worker.observe.queue_metrics import MAX_QUEUE_RESOURCES, MAX_QUEUES
from placement_worker.observe.telemetry import Telemetry
from tests.kafka.bed import node, release, request
from tests.observe.rounds import Rounds
from tests.observe.site import samples
from tests.observe.texts import HOSTILE, HOSTILE_QUEUE
from tests.observe.tools import require
from tests.support.waiting import wait_until


class Held:
    """A worker that holds one engine."""

    ready = kafka_reachable = True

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


def test_promtool_accepts_a_running_workers_metrics(site, teams):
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


def test_a_running_worker_reports_the_wait_in_a_queue_of_any_name(site, teams):
    series = "placement_queue_longest_wait_seconds", teams, HOSTILE_QUEUE
    wait_until(lambda: samples(site.request("/metrics").body).get(series, 0) > 0, "the queue's gauge")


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


async def test_silent_and_lost_nodes_are_counted_and_stay_among_the_nodes():
    rounds, metrics = Rounds(), Metrics()
    update = {"type": "task.update", "task": "t", "priority": 1}
    nodes = [node(f"n{number}", lease=lease) for number, lease in enumerate((1, 999, 999, 999, 100, 100))]
    for at, events in [(0, [*nodes, request("t", preferred_node="n1")]), (1, [update]), (100, []), (301, [])]:
        metrics.committed(rounds.run(*events, at=at))
    worker = Held(rounds.engine)
    metrics.set_gauges(worker, await Census(worker).take())
    found = samples(exposition(metrics.families))
    assert [found[f"placement_nodes{kind}", "default"] for kind in ("", "_silent", "_lost")] == [6, 2, 1]
    statuses = [found["placement_decisions_total", status, "node.status"] for status in ("silent", "lost", "alive")]
    assert (statuses, found["placement_decisions_total", "", "task.updated"]) == ([3, 1, 0], 1)


async def scrape(rounds, metrics):
    worker = Held(rounds.engine)
    metrics.set_gauges(worker, await Census(worker).take())
    return samples(exposition(metrics.families))


async def test_each_queue_has_its_gauges_and_a_reclaim_is_counted():
    rounds, metrics = Rounds(), Metrics()
    assert (await scrape(rounds, metrics))["placement_decisions_total", "reclaimed", "task.evicted"] == 0
    queues = {"ml/a": {"guarantee": {"cpu": 1}}, "ml/b": {"guarantee": {"cpu": 1}}, "ml": {"limit": {"cpu": 4}}}
    borrowers = [request(f"a{number}", queue="ml/a", preemptible=True) for number in range(4)]
    rounds.run({"type": "policy.update", "queues": queues, "reclaim_after": 0}, node(cpu=9), *borrowers, node(cell="x"))
    metrics.committed(rounds.run(request("b", queue="ml/b"), request("large", 5, queue="ml/b")))
    found = await scrape(rounds, metrics)
    fields = ("guarantee", "limit", "used", "borrowed", "fair_share")
    assert [found.get((f"placement_queue_{name}", "default", "ml/a", "cpu")) for name in fields] == [1, None, 3, 2, 2]
    assert [found[f"placement_queue_{name}", "default", "ml", "cpu"] for name in fields] == [2, 4, 4, 2, 4]
    assert [found[f"placement_queue_tasks_{name}", "default", "ml"] for name in ("placed", "waiting")] == [4, 1]
    assert found["placement_queue_longest_wait_seconds", "default", "ml/a"] == 0
    assert found["placement_decisions_total", "reclaimed", "task.evicted"] == 1
    assert {key[1] for key in found if key[0].startswith("placement_queue_")} == {"default"}


async def test_queue_series_are_bounded_and_keep_parents_and_small_cells(monkeypatch):
    monkeypatch.setattr("placement_worker.observe.census._QUEUES_WORK_SECONDS", 3600)
    rounds = Rounds()
    resources = {f"r{number}": 1 for number in range(2 * MAX_QUEUE_RESOURCES)} | {"zz": 1}
    queues = {f"t{number % 10}/q{number}": {} for number in range(1000)} | {"t9/z": {"limit": {"zz": 1}}}
    rounds.run({"type": "policy.update", "queues": queues}, node(resources=resources), request("t", queue="t0/q0"))
    rounds.run(request("t", cell="small", queue="only"))
    found = await scrape(rounds, Metrics())
    shown = {key[1:] for key in found if key[0] == "placement_queue_tasks_waiting"}
    assert (len(shown), found["placement_queues_unreported",]) == (MAX_QUEUES, 1012 - MAX_QUEUES)
    assert shown >= {("small", "only"), ("default", "t9"), ("default", "t9/z")}
    named = {key[3] for key in found if key[0] == "placement_queue_used"}
    assert (len(named), "zz" in named) == (MAX_QUEUE_RESOURCES, True)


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


async def test_moves_and_drains_are_counted_and_a_moves_reason_is_no_label():
    rounds, metrics = Rounds(), Metrics()
    metrics.committed(rounds.run(node("n1"), node("n2"), node("n3", state="draining"), request("t")))
    metrics.committed(rounds.run({"type": "move.request", "task": "t", "reason": "private"}, at=1))
    worker = Held(rounds.engine)
    metrics.set_gauges(worker, await Census(worker).take())
    found = samples(text := exposition(metrics.families))
    assert found["placement_decisions_total", "", "task.move"] == 1 and b"private" not in text
    assert found["placement_decisions_total", "drained", "node.status"] == 1
    assert found["placement_nodes_draining", "default"] == found["placement_tasks_disrupted", "default"] == 1
