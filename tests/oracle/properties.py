"""What is asked of the engine on any history. Each property raises AssertionError where it doesn't hold."""

import json
import time
from itertools import zip_longest

from placement_worker.cluster.tuning import Tuning
from tests.oracle.histories import random_history, with_outages
from tests.oracle.hosted_engine import FollowedEngine, HostedEngine, WatchedEngine
from tests.oracle.invariants import audit
from tests.oracle.playback import play
from tests.oracle.reference import Oracle
from tests.oracle.shrinking import shrink

SHRINKING_SECONDS = 60
EVERY_STRATEGY = ("fair", "binpack", "defrag", "defrag")
# Bounds that only large cells reach, made small enough for any history to reach them.
TINY_BOUNDS = Tuning(
    cache_size=6000,
    change_log_length=10,
    attribute_columns=2,
    tables_per_attribute=1,
    block_bits=2,
    heap_length=2,
    tree_updates=2,
    need_columns=1,
)


def as_the_oracle_says_it(decision):
    """Drop what the rules leave to the engine: its wording, its counters and the detail of most explanations."""
    kept = {name: value for name, value in decision.items() if name not in ("message", "round", "snapshot")}
    explanation = kept.get("explanation")
    if explanation and explanation["cause"] != "no_fit":
        kept["explanation"] = {"cause": explanation["cause"], "nodes": explanation["nodes"]}
    return kept


def assert_same(expected, actual):
    for wanted, found in zip_longest(expected, actual):
        assert wanted == found, f"expected {json.dumps(wanted)}\n but got {json.dumps(found)}"


def equals_the_oracle(history):
    log = play(HostedEngine(), history)
    comparable = [(now, kind, as_the_oracle_says_it(what) if kind == "decision" else what) for now, kind, what in log]
    assert_same(play(Oracle(), history), comparable)


def keeps_the_invariants(history):
    audit(play(HostedEngine(), history))


def ignores_budgets(history):
    expected = play(HostedEngine(), history)
    for budget in (1, 3):
        assert_same(expected, play(HostedEngine(budget=budget), history))


def ignores_cache_bounds(history):
    expected = play(HostedEngine(), history)
    assert_same(expected, play(HostedEngine(budget=1, restart_chance=0.02, tuning=TINY_BOUNDS), history))


def ignores_readers(history):
    assert_same(play(HostedEngine(), history), play(WatchedEngine(), history))


def survives_restarts(history):
    expected = play(HostedEngine(), history)
    assert_same(expected, play(HostedEngine(restart_chance=1, compacted=True), history))
    assert_same(expected, play(HostedEngine(budget=1, restart_chance=0.3, compacted=True), history))
    assert_same(expected, play(HostedEngine(budget=2, restart_chance=0.05), history))


def survives_takeovers(history):
    assert_same(play(HostedEngine(), history), play(FollowedEngine(budget=2, restart_chance=0.03), history))


PROPERTIES = {
    each.__name__: each
    for each in (
        equals_the_oracle,
        keeps_the_invariants,
        ignores_budgets,
        ignores_cache_bounds,
        ignores_readers,
        survives_restarts,
        survives_takeovers,
    )
}


def fault_of(check, history):
    try:
        check(history)
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    return None


def counterexample(name, seed):
    """A report with a minimal failing history, if the property fails on this seed's history."""
    check = PROPERTIES[name]
    history = random_history(seed) if check is equals_the_oracle else random_history(seed, EVERY_STRATEGY)
    if check is not keeps_the_invariants:
        history = with_outages(history, seed)
    if not (fault := fault_of(check, history)):
        return None
    kind = fault.partition(":")[0]
    give_up_at = time.monotonic() + SHRINKING_SECONDS

    def still_fails(shorter):
        return time.monotonic() < give_up_at and (fault_of(check, shorter) or "").startswith(kind)

    history = shrink(history, still_fails)
    lines = [f"{name} fails on seed {seed}:", *map(json.dumps, history), fault_of(check, history)]
    return "\n".join(lines)
