"""How steady traffic is counted. The clock here only counts its own readings."""

import cProfile
import itertools

import pytest

from benchmarks import report
from benchmarks.bench import Bench
from benchmarks.figures import Figure, WorkNotDone
from benchmarks.steady_traffic.events import STEADY_FROM, batch_time, cell, node, request
from benchmarks.steady_traffic.measure import SAMPLE_SECONDS, encoded, steady_cost
from benchmarks.steady_traffic.size import Size
from benchmarks.steady_traffic.workloads import WORKLOADS


def cost_of(events, folder, tick=SAMPLE_SECONDS / 1024, **settings):
    return steady_cost(encoded(events), Bench(folder, 0.002, clock=itertools.count(0, tick).__next__, **settings))


def pairs(batches):
    return [request(f"t{i}", at=batch_time(i // 2)) for i in range(2 * batches)]


@pytest.mark.parametrize("repeats", [1, 3])
def test_the_set_up_and_the_first_batch_are_not_counted(repeats, tmp_path):
    set_up = cell(2) + [request(f"early{i}", at=i) for i in range(9)]
    cost = cost_of(set_up + pairs(5), tmp_path, repeats=repeats)
    assert (cost.events, cost.seconds) == (8, SAMPLE_SECONDS / 1024 / 2)


@pytest.mark.parametrize("repeats", [1, 3])
@pytest.mark.parametrize(("tick", "batches"), [(SAMPLE_SECONDS / 6, 6), (2 * SAMPLE_SECONDS, 1)])
def test_a_slow_run_stops_at_the_end_of_a_batch(tick, batches, repeats, tmp_path):
    cost = cost_of(cell(2) + pairs(20), tmp_path, tick, repeats=repeats)
    assert (cost.events, cost.seconds) == (2 * batches, tick / 2)


def test_a_rejected_event_gives_no_figure(tmp_path):
    with pytest.raises(WorkNotDone, match="rejected"):
        cost_of([*cell(2), request("bad", cpu=-1), *pairs(3)], tmp_path)


def test_traffic_without_decisions_gives_no_figure(tmp_path):
    with pytest.raises(WorkNotDone, match="no decision"):
        cost_of([*cell(2), request("early"), *(node(i, at=batch_time(i)) for i in range(4))], tmp_path)


def test_the_profile_has_the_engine_and_not_the_scan(tmp_path):
    cost_of(cell(2) + pairs(4), tmp_path, profiler=(profiler := cProfile.Profile()))
    called = {getattr(entry.code, "co_name", "") for entry in profiler.getstats()}
    assert "apply" in called
    assert "scan_seconds" not in called


@pytest.mark.parametrize("name", WORKLOADS)
def test_growth_adds_to_the_set_up_and_not_to_the_traffic(name):
    usual, large = (WORKLOADS[name].events(Size(0.002, growth)) for growth in (1, 10))
    steady = [sum(event.get("at", 0) >= STEADY_FROM for event in events) for events in (usual, large)]
    assert steady[0] == steady[1] > 0
    assert len(large) > len(usual)


def test_the_headline_names_the_slowest_workload_and_keeps_what_was_not_measured(tmp_path):
    (readme := tmp_path / "README.md").write_text("<!-- headline -->\nold\n<!-- /headline -->\n")
    results = {name: [Figure("", 2, "", rates={name: 30_000.0}), Figure("", 99, "")] for name in WORKLOADS}
    results["steady-own-pin"][0] = Figure("", 8.5, "", rates={"steady-own-pin": 7654.0})
    report.write_headline(readme, results)
    _, rates, slowest, _ = readme.read_text().splitlines()
    assert rates == "old"
    assert "`steady-own-pin`, it handles 7,650 events a second. That is 8.5 scans an event" in slowest

    del results["steady-own-pin"]
    results |= {name: [Figure("", 1, "", rates={"ours": 500.0, "relay": 900.0})] for name in report.PANELS}
    report.write_headline(readme, results)
    _, rates, kept, _ = readme.read_text().splitlines()
    assert "500 tasks a second" in rates
    assert kept == slowest
