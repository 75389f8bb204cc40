"""The five things that queues promise. Each test also counts that its scenarios put the promise at stake."""

from collections import Counter
from fractions import Fraction
from math import inf, prod

import pytest

from tests.queues.ledger import total
from tests.queues.scenarios import mixed_demand, path, standing_demand
from tests.queues.upstream import run

pytestmark = pytest.mark.slow
SEEDS = range(60)


def test_no_placement_takes_a_queue_past_a_limit():
    held_back = 0
    for seed in SEEDS:
        for event, ledger in run(mixed_demand(seed, reserve_after=10, changes=True), seed):
            if event["type"] == "task.assigned":
                assert not ledger.passes_a_limit([ledger.waiting[event["task"]]], ledger.placed.values()), (seed, event)
            held_back += event.get("explanation", {}).get("cause") == "queue_limit"
    assert held_back > len(SEEDS)


def test_a_guaranteed_task_is_never_evicted_by_another_queue():
    at_stake = 0
    for seed in SEEDS:
        guaranteed = None  # as it was before the asker's first eviction
        for event, ledger in run(mixed_demand(seed, reserve_after=10, changes=True), seed):
            if event["type"] != "task.evicted":
                guaranteed = None
                continue
            guaranteed = ledger.all_guaranteed() if guaranteed is None else guaranteed
            if ledger.placed[event["task"]]["queue"] != ledger.waiting[event["by"]["task"]]["queue"]:
                assert event["task"] not in guaranteed, (seed, event)
                at_stake += bool(guaranteed)
    assert at_stake > len(SEEDS)


def test_a_guaranteed_task_waits_no_longer_than_reclaim_after_for_what_others_have_borrowed():
    reclaimed = 0
    for seed in SEEDS:
        for event, ledger in run(mixed_demand(seed, changes=True), seed):
            reclaimed += event.get("reason") == "reclaimed"
            for unit in ledger.units() if event["type"] == "rest" else ():
                first, queue = unit[0], unit[0]["queue"]
                is_due = first["at"] + ledger.policy["reclaim_after"] < event["until"]
                if is_due and first["task"] in ledger.guaranteed(queue, unit):
                    safe = ledger.all_guaranteed()
                    staying = [
                        each
                        for each in ledger.placed.values()
                        if each["queue"] == queue or each["task"] in safe or not each["preemptible"]
                    ]
                    assert not ledger.could_start(unit, staying), (seed, first)
    assert reclaimed > len(SEEDS)


def share(tree, queue):
    def part(name):
        siblings = [other for other in tree if path(other)[:-1] == path(name)[:-1]]
        return Fraction(str(tree[name]["weight"])) / sum(Fraction(str(tree[other]["weight"])) for other in siblings)

    return prod(map(part, path(queue)))


def test_each_queue_settles_at_its_guarantee_and_its_share_of_the_rest():
    outcomes = Counter()
    for seed in SEEDS[: len(SEEDS) // 2]:
        *events, (_, ledger) = run(standing_demand(seed), seed)
        outcomes.update(event.get("reason") for event, _ in events)
        wanted = {request["queue"]: request for request in ledger.waiting.values()}
        owed = {queue: ledger.setting(queue, "guarantee").get("cpu", 0) for queue in wanted}
        rest = ledger.capacity()["cpu"] - sum(owed.values())
        for queue, request in wanted.items():
            if not ledger.passes_a_limit([request], ledger.placed.values()):
                size, due = request["resources"]["cpu"], owed[queue] + share(ledger.policy["queues"], queue) * rest
                use = total(each for each in ledger.placed.values() if each["queue"] == queue)["cpu"]
                assert use >= due // size * size, (seed, queue)
                outcomes["below its limit"] += 1
    assert min(outcomes["reclaimed"], outcomes["below its limit"]) > len(SEEDS) // 2


@pytest.mark.parametrize("reserve_after", [0, 10])
def test_evictions_come_to_an_end(reserve_after):
    evictions = 0
    for seed in SEEDS:
        events = [event for event, _ in run(mixed_demand(seed, reserve_after), seed)]
        assert events[-1] == {"type": "rest", "until": inf}
        evictions += sum(event["type"] == "task.evicted" for event in events)
    assert evictions > len(SEEDS)


def test_no_room_stays_idle_while_an_admitted_task_fits_it():
    judged = 0
    for seed in SEEDS:
        for event, ledger in run(mixed_demand(seed, changes=True), seed):
            for unit in ledger.units() if event["type"] == "rest" else ():
                assert not ledger.could_start(unit, ledger.placed.values()), (seed, unit[0])
                judged += 1
    assert judged > len(SEEDS)
