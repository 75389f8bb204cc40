"""The engine on seeded random histories. `make test-long` checks more, and `make soak` many more."""

import json
import os
import subprocess
import sys
from collections import Counter
from itertools import product
from pathlib import Path

import pytest

from tests.oracle.batch_histories import batch_history
from tests.oracle.histories import random_history
from tests.oracle.hosted_engine import HostedEngine
from tests.oracle.move_histories import move_history
from tests.oracle.playback import play
from tests.oracle.properties import EVERY_STRATEGY, HISTORIES, counterexample
from tests.oracle.queue_histories import queue_history
from tests.oracle.reference import Oracle
from tests.oracle.rule_histories import rule_history
from tests.oracle.shrinking import shrink

SEEDS = {
    "equals_the_oracle": 120,
    "keeps_the_invariants": 64,
    "ignores_budgets": 24,
    "ignores_cache_bounds": 24,
    "ignores_readers": 16,
    "survives_restarts": 16,
    "survives_takeovers": 24,
    "survives_exports": 6,
}
RULE_SEEDS = {name: count // 4 for name, count in SEEDS.items()}
RULE_SEEDS |= {"survives_restarts": 3, "survives_exports": 3, "misses_no_wake_up": 40, "starts_leases_afresh": 5}
MOVE_SEEDS = RULE_SEEDS | {"equals_the_oracle": 30, "survives_restarts": 2, "misses_no_wake_up": 10}
FEWER_SEEDS = {"rules": RULE_SEEDS, "moves": MOVE_SEEDS}
# A history of traffic is long, so `make test` has time for few. These are its seeds, and those of `make test-long`.
TRAFFIC_SEEDS = {
    "equals_the_oracle": (4, 24),
    "ignores_shortcuts": (10, 100),
    "misses_no_wake_up": (4, 40),
    "ignores_budgets": (1, 12),
    "ignores_cache_bounds": (2, 24),
    "survives_restarts": (0, 3),
    "survives_takeovers": (0, 8),
}
SPLITS = [
    (kind, name, -(-count // 3), count)
    for kind in HISTORIES
    if kind != "traffic"
    for name, count in FEWER_SEEDS.get(kind, SEEDS).items()
]
SPLITS += [(kind, "ignores_shortcuts", 0, 24) for kind in HISTORIES if kind != "traffic"]
SPLITS += [("traffic", name, *counts) for name, counts in TRAFFIC_SEEDS.items()]
RUNS = [
    pytest.param(kind, name, seeds, id=f"{kind}-{name}-{seeds.stop}", marks=marks)
    for kind, name, short, count in SPLITS
    for seeds, marks in ((range(short), ()), (range(short, count), pytest.mark.long))
    if seeds
]


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "name", "seeds"), RUNS)
def test_the_engine(kind, name, seeds):
    for seed in seeds:
        if report := counterexample(name, kind, seed):
            pytest.fail(report, pytrace=False)


@pytest.mark.slow
def test_output_is_the_same_bytes_under_any_hash_seed():
    events = [
        event | {"cell": f"{event.get('cell', 'west')}-{seed}"}
        for seed in range(20)
        for event in (batch_history if seed % 2 else random_history)(seed, EVERY_STRATEGY)
    ]
    outputs = [
        subprocess.run(
            [Path(sys.executable).with_name("placement-worker"), "simulate", "-"],
            input="\n".join(map(json.dumps, events)).encode(),
            capture_output=True,
            env=os.environ | {"PYTHONHASHSEED": hash_seed},
            timeout=120,
        )
        for hash_seed in ("0", "1", "4242")
    ]
    assert not any(b"Traceback" in output.stderr for output in outputs)
    assert outputs[0].stdout.count(b"task.assigned") > 200
    assert outputs[0].stdout == outputs[1].stdout == outputs[2].stdout


@pytest.mark.slow
def test_the_histories_reach_every_outcome_and_every_check():
    seen = Counter()
    for seed in range(60):
        for _, kind, what in play(Oracle(), random_history(seed)):
            if kind != "accepted":
                explanation = what.get("explanation", {})
                seen.update([what.get("code"), what.get("reason"), explanation.get("cause")])
                seen.update(check.partition(":")[0] for check in explanation.get("ruled_out", ()))
    wanted = """
        conflict duplicate invalid unknown_node deadline_exceeded max_rounds_exceeded cancelled gang_failed node_down
        node_removed revoked preempted replaced no_fit preferred_node gang_incomplete gang_no_fit state taint role
        constraint distinct neighbors revocable resource ports reserved
    """
    assert [name for name in wanted.split() if not seen[name]] == []


@pytest.mark.slow
def test_the_batch_histories_reach_the_choices_that_are_open():
    seen = Counter()
    for seed in range(40):
        for _, kind, what in play(Oracle(), batch_history(seed)):
            if kind == "reserved":
                seen.update((len(each["seats"]) > 1, each["start"] is not None) for each in what["holders"])
            elif kind == "decision":
                explanation = what.get("explanation", {})
                seen.update([what.get("reason"), *explanation, *explanation.get("ruled_out", ())])
    tasks_and_gangs_with_and_without_a_start = product((False, True), repeat=2)
    wanted = ["runtime_exceeded", "preempted", "within", "reserved", "value", *tasks_and_gangs_with_and_without_a_start]
    assert [name for name in wanted if not seen[name]] == []


@pytest.mark.slow
def test_the_queue_histories_reach_every_outcome_of_sharing():
    seen = Counter()
    for seed in range(20):
        for _, kind, what in play(Oracle(), queue_history(seed)):
            seen.update([kind, what.get("reason"), what.get("explanation", {}).get("cause")])
    wanted = ["reclaimed", "preempted", "replaced", "invalid", "queue_limit", "queue_guarantees", "reserved"]
    assert [name for name in wanted if not seen[name]] == []


@pytest.mark.slow
def test_the_rule_histories_reach_every_check_update_and_status():
    seen = Counter()
    for seed in range(20):
        for _, kind, what in play(HostedEngine(), rule_history(seed)):
            if kind == "rejected" and what["event"]["type"] == "task.update":
                seen.update([what["code"]])
            elif kind != "accepted":
                seen.update([kind, what.get("reason"), what.get("status"), *what.get("fields", ())])
                seen.update(check.partition(":")[0] for check in what.get("explanation", {}).get("ruled_out", ()))
    wanted = """
        neighbors shunned skew taint labels preemptible priority queue resources timeout unknown_task conflict
        invalid silent lost alive revoked node_down preempted runtime_exceeded reserved
    """
    assert [name for name in wanted.split() if not seen[name]] == []


@pytest.mark.slow
def test_the_move_histories_reach_every_kind_of_advice_and_handover():
    seen, advised = Counter(), Counter()
    for seed in range(20):
        for _, kind, what in play(HostedEngine(), move_history(seed)):
            if kind == "decision":
                seen.update(
                    [*map(what.get, ("reason", "status", "handover")), what.get("explanation", {}).get("cause")]
                )
                advised[seed, what["cell"], what.get("task"), what.get("attempt")] += what["type"] == "task.move"
    wanted = "drain requested hot drained start_first replaced disruption_budget preempted node_down node_removed"
    assert [name for name in wanted.split() if not seen[name]] == []
    assert max(advised.values()) > 1, "no advice lapses and is given again"


def test_shrinking_leaves_only_what_the_failure_needs():
    def preempts(history):
        return any(what.get("reason") == "preempted" for _, _, what in play(Oracle(), history))

    history = next(history for history in map(random_history, range(100)) if preempts(history))
    minimal = shrink(history, preempts)
    assert preempts(minimal) and len(minimal) < 8 < len(history)
    assert not any(preempts(minimal[:index] + minimal[index + 1 :]) for index in range(len(minimal)))
