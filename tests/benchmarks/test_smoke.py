"""The benchmarks at tiny sizes. Each checks its own decisions; nothing here looks at a time."""

import io
import json
import math
import os
from pathlib import Path
from xml.etree import ElementTree

import pytest

from benchmarks import kubernetes, report, workloads
from benchmarks.bench import Bench
from benchmarks.catalog import BENCHMARKS, select
from benchmarks.feeder import Feeder
from benchmarks.figures import Figure, Skipped, Target, WorkNotDone
from benchmarks.scan import scan
from placement_worker.engine import Engine
from placement_worker.simulate.simulation import simulate
from tests.support.kubernetes import require_programs

NEED_OPENB = select(["openb", "packing"])
ENGINE_ONLY = [name for name in BENCHMARKS if name not in [*select(["kafka", "kubernetes", "page"]), *NEED_OPENB]]


def measure(name, folder, **settings):
    figures = list(BENCHMARKS[name](Bench(folder, scale=0.002, repeats=1, **settings)))
    assert figures
    assert all(math.isfinite(figure.value) and figure.value > 0 for figure in figures)
    return figures


@pytest.mark.slow
@pytest.mark.parametrize("name", ENGINE_ONLY)
def test_an_engine_benchmark_gets_the_decisions_it_expects(name, tmp_path):
    measure(name, tmp_path)


def test_the_worker_and_the_relay_answer_every_request(kafka, tmp_path):
    assert len(measure("kafka-latency", tmp_path, broker_address=kafka)) == 2


def test_the_worker_answers_the_page_and_every_request(kafka, tmp_path):
    [figure] = measure("page", tmp_path, broker_address=kafka)
    assert figure.title.endswith("on 50 nodes with 600 tasks")


def test_renewals_write_no_node_record(kafka, tmp_path):
    measure("kafka-leases", tmp_path, broker_address=kafka)


@pytest.mark.long
def test_the_bridge_and_kube_scheduler_bind_every_pod(kafka, tmp_path):
    rate, with_events, _ = measure(
        "kubernetes", tmp_path, broker_address=kafka, peers=require_programs(*kubernetes.PROGRAMS)
    )
    assert rate.title == "Binding 40 pods on 50 nodes through the bridge"
    assert with_events.detail.endswith("with 40 against 40 events")


def test_without_kubernetes_programs_the_bridge_is_left_out(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    for peers in (None, tmp_path):
        with pytest.raises(Skipped, match=r"NOT MEASURED.*PEERS"):
            measure("kubernetes", tmp_path, peers=peers)


@pytest.mark.skipif("OPENB" not in os.environ, reason="OPENB is not set")
def test_the_trace_is_read_whole(tmp_path):
    [figure] = measure("openb-fair", tmp_path, openb=Path(os.environ["OPENB"]))
    assert figure.detail.endswith("of 8,152 tasks fit on 1,523 nodes")


@pytest.mark.parametrize("name", NEED_OPENB)
def test_without_the_trace_its_benchmarks_are_skipped(name, tmp_path):
    with pytest.raises(Skipped, match="OPENB"):
        measure(name, tmp_path)


def test_work_that_was_not_done_gives_no_figure():
    feeder = Feeder(Engine())
    feeder.feed(workloads.nodes(1) + workloads.uniform(0, 65))
    with pytest.raises(WorkNotDone, match="'waiting': 1"):
        feeder.expect(assigned=65)


@pytest.mark.parametrize("strategy", ["fair", "binpack"])
@pytest.mark.parametrize("workload", ["uniform", "unique"])
def test_the_scan_chooses_the_nodes_that_the_engine_does(workload, strategy, tmp_path):
    events = workloads.nodes(7) + workloads.WORKLOADS[workload](0, 300)
    (file := tmp_path / "events.jsonl").write_bytes(b"\n".join(events))
    scan(file, 7, strategy, out := io.BytesIO())
    scanned = [json.loads(line)["node"] for line in out.getvalue().splitlines()]
    assert len(scanned) == 300
    assert scanned == [decision.node for decision in simulate(events, strategy)]


def test_names_are_selected_by_their_parts():
    assert select(["gang,simulate-rules"]) == ["simulate-rules-fair", "simulate-rules-binpack", "gang"]
    assert len(select(["steady"])) == 20
    with pytest.raises(ValueError, match="no benchmark is called 'gan'"):
        select(["gan"])


def test_the_page_keeps_other_rows_only_under_the_same_caption(tmp_path):
    (page := tmp_path / "page.md").write_text("above\n<!-- figures -->\n<!-- /figures -->\nbelow\n")
    names = list(report.PANELS)
    slow = Figure("Speed", 1.25, "s", Target("at most", 1), "why", {"a <peer>": 1234.0})
    report.write_docs(page, dict.fromkeys(names, (slow,)), names, "On one machine.")
    assert {"a <peer>", "1,234"} <= set(ElementTree.parse(tmp_path / "page.svg").getroot().itertext())

    fast = {names[0]: [Figure("Speed", 0.5, "s", Target("at most", 1))]}
    report.write_docs(page, fast, names, "On one machine.")
    assert page.read_text().splitlines()[-4:] == [
        f"| `{names[0]}` | Speed | 0.5 s | at most 1 | met |  |",
        f"| `{names[1]}` | Speed | 1.25 s | at most 1 | missed | why |",
        "<!-- /figures -->",
        "below",
    ]
    report.write_docs(page, fast, names, "On another.")
    assert names[1] not in page.read_text()


def test_the_headline_is_written_between_its_markers(tmp_path):
    (readme := tmp_path / "README.md").write_text("a\n<!-- headline -->\nold\n<!-- /headline -->\nb\n")
    rates = {"ours": 12_345.0, "relay": 99_999.0, "A": 261.0, "B": 451.0}
    report.write_headline(readme, {name: [Figure("", 1, "", rates=rates)] for name in report.PANELS})
    first, _, sentence, _, last = readme.read_text().splitlines()
    assert (first, last) == ("a", "b")
    assert "12,300 tasks a second through Kafka, against 261 for A and 451 for B," in sentence
