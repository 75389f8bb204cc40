"""What is asked of the engine on any history. Each property raises AssertionError where it doesn't hold."""

import json
import time
from itertools import zip_longest

from placement_worker.cluster.tuning import Tuning
from tests.oracle.batch_histories import batch_history
from tests.oracle.engine_choices import EngineChoices
from tests.oracle.exports import round_trips
from tests.oracle.histories import random_history, with_outages
from tests.oracle.hosted_engine import FollowedEngine, HostedEngine, WatchedEngine
from tests.oracle.invariants import audit
from tests.oracle.lease_histories import with_endless_leases, with_takeovers
from tests.oracle.move_histories import move_history
from tests.oracle.playback import input_time, play
from tests.oracle.queue_histories import queue_history
from tests.oracle.reference import Oracle
from tests.oracle.rule_histories import rule_history
from tests.oracle.shortcuts import FORCING, all_output, no_shortcuts
from tests.oracle.shrinking import shrink
from tests.oracle.tight_histories import tight_history
from tests.oracle.traffic_histories import traffic_history
from tests.oracle.wake_ups import WakeUps, without_reservations

SHRINKING_SECONDS = 60
DETAILS = {"ruled_out", "closest", "amounts"}
EVERY_STRATEGY = ("fair", "binpack", "defrag", "defrag")
# Bounds that only large cells reach, made small enough for any history to reach them.
TINY_BOUNDS = Tuning(
    cache_size=6000,
    change_log_length=10,
    attribute_columns=2,
    table_bytes=1,
    short_column=0,
    few_rows=1,
    scan_micros=1000,
    shared_entries=12,
    block_bits=2,
    top_length=2,
    tree_updates=2,
    need_columns=1,
    reclaim_queues=(1,),
)


def as_the_oracle_says_it(decision):
    """Drop what the rules leave to the engine: its wording, its counters and the detail of most explanations."""
    kept = {name: value for name, value in decision.items() if name not in ("message", "round", "snapshot")}
    explanation = kept.get("explanation")
    if explanation and explanation["cause"] != "no_fit":
        kept["explanation"] = {name: explanation[name] for name in explanation.keys() - DETAILS}
    return kept


def assert_same(expected, actual):
    for wanted, found in zip_longest(expected, actual):
        assert wanted == found, f"expected {json.dumps(wanted)}\n but got {json.dumps(found)}"


def equals_the_oracle(history):
    choices = EngineChoices(history)
    log = choices.log
    comparable = [(now, kind, as_the_oracle_says_it(what) if kind == "decision" else what) for now, kind, what in log]
    assert_same(play(Oracle(choices), history), comparable)


def keeps_the_invariants(history):
    audit(play(HostedEngine(), history), input_time=input_time(history))


def misses_no_wake_up(history):
    audit(play(HostedEngine(), without_reservations(history)), WakeUps, input_time(history))


def ignores_budgets(history):
    expected = play(HostedEngine(), history)
    for budget in (1, 3):
        assert_same(expected, play(HostedEngine(budget=budget), history))


def ignores_cache_bounds(history):
    history = with_endless_leases(history)
    expected = play(HostedEngine(), history)
    assert_same(expected, play(HostedEngine(budget=1, restart_chance=0.02, tuning=TINY_BOUNDS), history))


def ignores_shortcuts(history):
    with no_shortcuts():
        expected = all_output(history)
    for forcing in FORCING.values():
        assert_same(expected, all_output(history, *forcing))


def ignores_readers(history):
    assert_same(play(HostedEngine(), history), play(WatchedEngine(), history))


def survives_restarts(history):
    history = with_endless_leases(history)
    expected = play(HostedEngine(), history)
    assert_same(expected, play(HostedEngine(restart_chance=1, compacted=True), history))
    assert_same(expected, play(HostedEngine(budget=1, restart_chance=0.3, compacted=True), history))
    assert_same(expected, play(HostedEngine(budget=2, restart_chance=0.05), history))


def survives_takeovers(history):
    history = with_endless_leases(history)
    assert_same(play(HostedEngine(), history), play(FollowedEngine(budget=2, restart_chance=0.03), history))


def starts_leases_afresh(history):
    """The history has takeovers. Other restarts come at times that the oracle can't know."""
    equals_the_oracle(history)
    expected = play(HostedEngine(stores=True, compacted=True), history)
    assert_same(expected, play(FollowedEngine(budget=2, stores=True), history))


def survives_exports(history):
    for exported, loaded in round_trips(with_endless_leases(history)):
        assert_same(exported, loaded)


HISTORIES = {
    "mixed": random_history,
    "batch": batch_history,
    "tight": tight_history,
    "queues": queue_history,
    "rules": rule_history,
    "moves": move_history,
    "traffic": traffic_history,
}
PROPERTIES = {
    each.__name__: each
    for each in (
        equals_the_oracle,
        keeps_the_invariants,
        misses_no_wake_up,
        ignores_budgets,
        ignores_cache_bounds,
        ignores_shortcuts,
        ignores_readers,
        survives_restarts,
        survives_takeovers,
        starts_leases_afresh,
        survives_exports,
    )
}


def fault_of(check, history):
    try:
        check(history)
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    return None


def history_for(check, generate, seed):
    history = generate(seed) if check in (equals_the_oracle, starts_leases_afresh) else generate(seed, EVERY_STRATEGY)
    if check not in (keeps_the_invariants, misses_no_wake_up, survives_exports):
        history = with_outages(history, seed)
    return with_takeovers(history, seed) if check is starts_leases_afresh else history


def counterexample(name, kind, seed):
    """A report with a minimal failing history, if the property fails on this seed's history."""
    check = PROPERTIES[name]
    history = history_for(check, HISTORIES[kind], seed)
    if not (fault := fault_of(check, history)):
        return None
    error = fault.partition(":")[0]
    give_up_at = time.monotonic() + SHRINKING_SECONDS

    def still_fails(shorter):
        return time.monotonic() < give_up_at and (fault_of(check, shorter) or "").startswith(error)

    history = shrink(history, still_fails)
    lines = [f"{name} fails on the {kind} history of seed {seed}:", *map(json.dumps, history), fault_of(check, history)]
    return "\n".join(lines)
