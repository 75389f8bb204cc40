"""A round: every waiting task has its turn, in queue order."""

from collections import Counter

from placement_worker.events.quantity import format_amounts
from tests.oracle.reference.planning import placed_as_seen_by, plan_for
from tests.oracle.reference.reservations import closeness, review_reservation
from tests.oracle.reference.room import Room
from tests.oracle.reference.rules import failed_check
from tests.oracle.reference.state import reached, reference


def explain(cell, unit):
    task, nodes = unit[0], list(cell.nodes.values())
    if task.is_adoption:
        return {"cause": "unknown_node", "nodes": len(nodes)}
    if task.gang:
        return {"cause": "gang_no_fit" if cell.is_complete(unit) else "gang_incomplete", "nodes": len(nodes)}
    if cell.now < task.holds_out_until:
        return {"cause": "preferred_node", "nodes": len(nodes)}
    placed = placed_as_seen_by(cell, unit)
    checks = {node: check for node in nodes if (check := failed_check(cell, task, node, placed))}
    explanation = {"cause": "no_fit", "nodes": len(nodes), "ruled_out": dict(Counter(checks.values()))}
    short = [node for node, check in checks.items() if check.startswith("resource:")]
    short = [node for node in short if not Room(node, placed).port_shortfall(task)]
    if short:
        node = min(short, key=lambda node: closeness(task, node, placed))
        missing = tuple(Room(node, placed).lacks(task).items())
        explanation["closest"] = {"node": node.id, "short": format_amounts(missing)}
    return explanation


def carry_out(cell, plan):
    for placement, reason, by in plan.evictions:
        cell.evict(placement, reason, by)
    for placement in plan.placements:
        task, node = placement.task, placement.node
        cell.waiting.remove(task)
        cell.placed.append(placement)
        cell.publish(
            "task.assigned",
            task.request,
            node=node.id,
            hostname=node.attribute("hostname"),
            resources=format_amounts(task.request.resources),
            ports=placement.dynamic_ports,
            gpus=placement.gpus,
            after=[reference(entry.ref) for entry in cell.stopping if entry.node_id == node.id],
            rounds=task.rounds(cell.now),
        )
    cell.reset_incomplete_gangs()


def take_turn(cell, unit):
    now = cell.now
    if late := [task for task in unit if reached(now, task.deadline)]:
        cell.fail_together(late, "deadline_exceeded", explain(cell, unit))
        return
    if not unit[0].is_adoption and cell.is_complete(unit):
        first_try = min((task.first_try for task in unit if task.first_try is not None), default=now)
        for task in unit:
            task.first_try = first_try
        if plan := plan_for(cell, unit):
            carry_out(cell, plan)
            return
        if spent := [task for task in unit if reached(now, task.last_round_at)]:
            cell.fail_together(spent, "max_rounds_exceeded", explain(cell, unit))
            return
        review_reservation(cell, unit)
    for task in unit:
        if not task.announced:
            task.announced = True
            resources = format_amounts(task.request.resources)
            cell.publish("task.waiting", task.request, resources=resources, explanation=explain(cell, unit))


def run_rounds(cell):
    """Run rounds until one changes nothing."""
    before = None
    while before != (before := (len(cell.decisions), [task.reserved for task in cell.waiting])):
        for task in sorted(cell.waiting, key=lambda task: task.queue_position):
            if task in cell.waiting and cell.unit_of(task)[0] is task:
                take_turn(cell, cell.unit_of(task))


def next_round_at(cell):
    """The next instant at which the clock alone may change a decision."""
    times = [cell.stopped_at(entry) for entry in cell.stopping if cell.waiting]
    for task in cell.waiting:
        times += [task.deadline, task.last_round_at, task.holds_out_until, task.may_reserve_at]
    return min((time for time in times if time is not None and time > cell.now), default=None)
