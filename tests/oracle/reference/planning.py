"""Where a unit (one task, or the members that a gang needs) would go, and whom it would evict: the tries, in order."""

from copy import copy
from itertools import permutations

from tests.oracle.reference.admission import passed_limits, refusal
from tests.oracle.reference.compact import compact_nodes
from tests.oracle.reference.domains import in_one_domain, ranked_domains
from tests.oracle.reference.plans import in_arrival_order, on_nodes, placed_as_seen_by
from tests.oracle.reference.reclaiming import reason_for
from tests.oracle.reference.rules import failed_check, visible_room, wanted_nodes
from tests.oracle.reference.search import hardest_first, search
from tests.oracle.reference.state import are_alike, without
from tests.oracle.reference.victims import cost, evictable, victims_under_limit


def plan_for(cell, unit):
    placed = placed_as_seen_by(cell, unit)
    if passed_limits(cell, unit, placed):
        cell = copy(cell)
        victims = victims_under_limit(cell, unit, placed)
        cell.under_limit = [(victim, reason_for(unit[0], victim), unit[0]) for victim in victims]
    return None if refusal(cell, unit, placed_as_seen_by(cell, unit)) else on_some_nodes(cell, unit)


def on_some_nodes(cell, unit):
    domains = ranked_domains(cell, unit)
    return (
        compactly(cell, unit, domains)
        or first(in_arrival_order(cell, unit, nodes) for nodes in domains)
        or on_reserved_nodes(cell, unit, may_preempt=False)
        or offered(cell, unit, may_preempt=False)
        or first(searched(cell, unit, nodes, may_preempt=False) for nodes in domains)
        or by_preempting(cell, unit, domains)
        or on_reserved_nodes(cell, unit, may_preempt=True)
    )


def first(plans):
    return next(filter(None, plans), None)


def compactly(cell, unit, domains):
    if not unit[0].gang or not unit[0].request.gang.compact:
        return None
    if not are_alike(cell.waiting_members(unit[0])):
        return offered(cell, unit, may_preempt=False)
    return in_arrival_order(cell, unit, compact_nodes(cell, unit, domains))


def on_reserved_nodes(cell, unit, may_preempt):
    reservation = cell.reservation_of(unit[0])
    if not reservation or not in_one_domain(cell, unit, reservation.seats.values()):
        return None
    offer = offered(cell, unit, may_preempt)
    if offer and {each.task: each.node for each in offer.placements} == reservation.seats:
        return offer
    return on_nodes(cell, unit, {task: reservation.seats[task] for task in hardest_first(unit)}, may_preempt)


def searched(cell, unit, nodes, may_preempt):
    if len(unit) == 1 or (may_preempt and len({task.spec.preempts for task in unit}) > 1):
        return None  # who must go first, so that one member's victims make room for another, is left open
    placed = placed_as_seen_by(cell, unit)

    def seat(task, node, taken):
        others = without(placed, evictable(cell, task, placed) if may_preempt else []) + taken
        if wanted_nodes(cell, task, [node]) and not failed_check(cell, task, node, others):
            return visible_room(cell, task, node, others).place(task)
        return None

    seats = search(hardest_first(unit), nodes, seat)
    return seats and on_nodes(cell, unit, seats, may_preempt)


def by_preempting(cell, unit, domains):
    """What the search finds in a value is open, so only an offer can set it against arrival order in another."""
    offer, plans, left_to_search = offered(cell, unit, may_preempt=True), [], []
    for nodes in domains:
        if plan := in_arrival_order(cell, unit, nodes, may_preempt=True):
            plans.append(plan)
        elif offer and offer.placements[0].node in nodes:
            plans.append(offer)
        else:
            left_to_search.append(nodes)
    plans = plans or filter(None, (searched(cell, unit, nodes, may_preempt=True) for nodes in left_to_search))
    return min(plans, key=lambda plan: cost(cell, plan.victims), default=None)


def offered(cell, unit, may_preempt):
    """The offered plan, if the members get just that by taking its nodes in some order."""
    decisions = cell.choices.placement(cell, unit)
    assigned = {each["task"]: each for each in decisions if each["type"] == "task.assigned"}
    evicted = [(each["task"], each["by"]["task"]) for each in decisions if each["type"] == "task.evicted"]
    members = {task.ref.task: task for task in unit}
    if assigned.keys() != members.keys():
        return None
    seats = {members[name]: cell.nodes[each["node"]] for name, each in assigned.items()}
    if not in_one_domain(cell, unit, seats.values()):
        return None

    def is_the_offer(plan):
        held = [(each.task.ref.task, each.gpus, each.dynamic_ports) for each in plan.placements]
        wanted = [(name, each.get("gpus", []), each.get("ports", [])) for name, each in assigned.items()]
        return held == wanted and [(old.task.ref.task, by.ref.task) for old, _, by in plan.evictions] == evicted

    plans = (on_nodes(cell, unit, dict(order), may_preempt) for order in permutations(seats.items()))
    return first(plan for plan in plans if plan and is_the_offer(plan))
