"""Why a task waits."""

from collections import Counter

from placement_worker.events.quantity import format_amounts
from tests.oracle.reference.admission import refusal
from tests.oracle.reference.domains import domains, ranked_domains
from tests.oracle.reference.plans import partial_plan, placed_as_seen_by
from tests.oracle.reference.room import Room
from tests.oracle.reference.rules import failed_check


def explain(cell, task):
    unit = cell.unit_of(task)
    offer = cell.needed_members(task) or unit
    if task.is_adoption:
        details = {"cause": "unknown_node"}
    elif not cell.is_complete(task):
        details = {"cause": "gang_incomplete"}
    elif cell.is_held_back(offer):
        details = {"cause": "disruption_budget"}
    elif refused := refusal(cell, offer, placed_as_seen_by(cell, offer)):
        details = refused
    elif task.gang and (needed := cell.needed_members(task)):
        details = {"cause": "gang_no_fit", "members": len(needed), **nearest_try(cell, needed)}
    elif cell.now < task.holds_out_until:
        details = {"cause": "preferred_node"}
    else:
        details = {"cause": "no_fit", **refusals(cell, task, placed_as_seen_by(cell, unit))}
    return {"nodes": len(cell.nodes), **details}


def nearest_try(cell, unit):
    """The most members that arrival order places in any value. Which of the values is named is open."""
    within, tries = unit[0].request.gang.within, []
    for nodes in ranked_domains(cell, unit):
        if fit := len(partial_plan(cell, unit, dict.fromkeys(unit, nodes), may_preempt=True).placements):
            tries.append({"fit": fit, "value": nodes[0].attribute(within)} if within else {"fit": fit})
    offer = cell.choices.explanation(cell).get("value")
    return max(tries, key=lambda each: (each["fit"], each.get("value") == offer), default={"fit": 0})


def refusals(cell, task, placed):
    nodes = list(cell.nodes.values())
    inside = [node for domain in domains(cell, [task]) for node in domain]
    checks = {node: failed_check(cell, task, node, placed) if node in inside else "within" for node in nodes}
    checks = {node: check for node, check in checks.items() if check}
    found = {"ruled_out": dict(Counter(checks.values()))}
    rooms = [Room(node, placed) for node, check in checks.items() if check.startswith("resource:")]
    listed = [name for node in nodes for name in node.resources | node.revocable]
    for room in rooms:  # what no node lists is short by the need, even where adopted tasks claim to use some
        room.ordinary = {name: left for name, left in room.ordinary.items() if name in listed}

    def distance(room):
        return not Room(room.node, []).holds([task]), room.worst_shortfall(task), room.node.id

    if rooms := [room for room in rooms if room.has_ports(task)]:
        room = min(rooms, key=distance)
        found["closest"] = {"node": room.node.id, "short": format_amounts(tuple(room.lacks(task).items()))}
    return found
