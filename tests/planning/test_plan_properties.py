"""Each plan is carried out on the oracle. PLAN_SEEDS=2000 tries more cells."""

import os
from collections import Counter
from itertools import combinations

import pytest

from tests.oracle.reference.rules import broken_rules, failed_check
from tests.oracle.reference.state import without
from tests.planning.cells import job, lived_in, node, with_a_queue

SEEDS = range(int(os.environ.get("PLAN_SEEDS", 40)))
# A task ahead takes any node that is cleared for the last one. Once it is placed, a second plan can clear another.
TAKEN_BY_ONE_AHEAD = {23}


def planned(twins, goal, **arguments):
    before = twins.engine.export(), twins.engine.snapshot()
    plan = twins.engine.plan(goal, **arguments)
    assert (twins.engine.export(), twins.engine.snapshot()) == before
    assert len({move.task for move in plan.moves}) == len(plan.moves)
    for move in plan.moves:
        request = twins.requests[move.task]
        assert request.get("movable", True) and "gang" not in request
        assert twins.places()[move.task] == move.source != move.to
    return plan


def carry_out(twins, plan):
    for move in plan.moves:
        decisions = twins.send([twins.again(move)])
        assert [(each["type"], each["task"], each["node"]) for each in decisions] == [
            ("task.evicted", move.task, move.source),
            ("task.assigned", move.task, move.to),
        ]


def in_breach(twins):
    cell = twins.cell
    return {
        each.task.request.task
        for each in cell.placed
        if set(broken_rules(cell, each.task, each.node, without(cell.placed, [each]))) - {"state"}
    }


def assigned(decisions):
    return [each["task"] for each in decisions if each["type"] == "task.assigned"]


@pytest.mark.parametrize("seed", SEEDS)
def test_rebalance_fits_breaks_nothing_and_leaves_nothing_to_do(seed):
    _, twins = lived_in(seed)
    broken, plan = in_breach(twins), planned(twins, "rebalance")
    carry_out(twins, plan)
    assert in_breach(twins) <= broken & {each.task for each in plan.blocked}
    assert not twins.engine.plan("rebalance").moves

    cell, excused = twins.cell, {twins.requests[each.task]["job"] for each in plan.blocked}
    for each in cell.placed:
        if each.task.spec.args("spread")[:1] == ("zone",) and each.task.job not in excused:
            zones = Counter(other.node.zone for other in cell.placed if other.task.job == each.task.job)
            for other in cell.nodes.values():
                is_better = zones[each.node.zone] - zones[other.zone] > 1
                assert not is_better or failed_check(cell, each.task, other, without(cell.placed, [each]))


@pytest.mark.parametrize("seed", SEEDS)
def test_consolidate_empties_its_nodes_and_makes_no_work_for_rebalance(seed):
    _, twins = lived_in(seed)
    carry_out(twins, twins.engine.plan("rebalance"))
    broken, in_use, plan = in_breach(twins), set(twins.places().values()), planned(twins, "consolidate")
    assert {move.source for move in plan.moves} == set(plan.frees)
    carry_out(twins, plan)
    assert set(twins.places().values()) == in_use - set(plan.frees) == {each.node for each in plan.blocked}
    assert in_breach(twins) <= broken
    assert not twins.engine.plan("consolidate").moves
    assert not twins.engine.plan("rebalance").moves


@pytest.mark.parametrize("seed", SEEDS)
def test_consolidate_fits_after_its_cordons_and_keeps_to_a_limit(seed):
    rng, twins = lived_in(seed)
    limit = rng.choice([2, 5, 100])
    plan = planned(twins, "consolidate", max_moves=limit)
    assert len(plan.moves) <= limit
    twins.send([{"type": "node.update", "node": name, "state": "cordoned"} for name in plan.frees])
    carry_out(twins, plan)
    assert not set(plan.frees) & set(twins.places().values())


@pytest.mark.parametrize("seed", SEEDS)
def test_make_room_admits_what_the_next_round_places(seed):
    _, twins = with_a_queue(seed)
    plan = planned(twins, "make-room")
    # They go ahead of the waiting tasks, and so all the moves are made before any of those has its turn.
    decisions = twins.send([twins.again(move) | {"priority": 1, "preempts": False} for move in plan.moves])
    assert assigned(decisions) == [each.task for each in (*plan.moves, *plan.admits)]
    assert all(twins.places()[move.task] == move.to for move in plan.moves)
    assert bool(plan.moves) == bool(plan.admits)
    assert {each.task for each in plan.blocked} == set(twins.engine.snapshot().waiting)
    assert not twins.engine.plan("make-room").moves or seed in TAKEN_BY_ONE_AHEAD


@pytest.mark.parametrize("seed", SEEDS)
def test_scale_up_admits_what_the_next_round_places(seed):
    rng, twins = with_a_queue(seed)
    kinds = {name: node(rng, name) for name in ("x", "y")}
    plan = planned(twins, "scale-up", templates=list(kinds.values()))
    added = [kinds[name] | {"node": f"{name}-{at}"} for name, count in plan.add.items() for at in range(count)]
    assert assigned(twins.send(added)) == [each.task for each in plan.admits]
    assert bool(added) == bool(plan.admits)
    assert not twins.engine.plan("scale-up", templates=list(kinds.values())).add


@pytest.mark.parametrize("seed", SEEDS[::2])
def test_fit_gives_the_decisions_of_the_next_round(seed):
    rng, twins = lived_in(seed)
    twins.send([each | {"preemptible": True} for each in job(rng, "filler", [4])])
    requests = [each | {"priority": 5} for each in job(rng, "new", [6, 8])]
    plan, decisions = planned(twins, "fit", requests=requests), twins.send(requests)
    for kind, found in (("assigned", plan.assigned), ("evicted", plan.evicted), ("waiting", plan.waiting)):
        wanted = [each for each in decisions if each["type"] == f"task.{kind}"]
        wanted = [each for each in wanted if kind == "evicted" or each["job"] == "new"]
        assert [(each.task, getattr(each, "node", None)) for each in found] == [
            (each["task"], each.get("node")) for each in wanted
        ]


@pytest.mark.parametrize("seed", SEEDS)
def test_scale_down_is_as_good_as_brute_force(seed):
    rng, twins = lived_in(seed, jobs=1)
    levels = rng.choice([[], ["zone"], ["zone", "rack"], ["zone", "node"], ["rack"]])
    request = {"type": "task.request", "job": "web", "resources": {"cpu": 1}, "spread": levels}
    nodes = twins.cell.nodes
    twins.send([request | {"task": f"web-{at}", "preferred_node": rng.choice([*nodes])} for at in range(9)])
    places, count = twins.places(), rng.randint(1, 8)
    web = [name for name in places if name.startswith("web")]

    def domain(name, depth):
        node = nodes[places[name]]
        return tuple(node.attribute("labels.rack" if level == "rack" else level) for level in levels[:depth])

    def merit(stop):
        tallies = [Counter(domain(name, at + 1) for name in web if name not in stop) for at in range(len(levels))]
        in_use = {places[name] for name in places if name not in stop}
        return [sum(number**2 for number in tally.values()) for tally in tallies], len(in_use)

    stop = {each.task for each in planned(twins, "scale-down", job="web", count=count).stop}
    assert len(stop) == count
    assert merit(stop) == min(map(merit, combinations(web, count)))
