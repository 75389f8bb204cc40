"""A round: every waiting task has its turn, in queue order."""

from collections import Counter

from placement_worker.events.quantity import format_amounts
from tests.oracle.reference.planning import placed_as_seen_by, plan_for
from tests.oracle.reference.reservations import review_reservation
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
    rooms = [Room(node, placed) for node, check in checks.items() if check.startswith("resource:")]
    listed = [name for node in nodes for name in node.resources | node.revocable]
    for room in rooms:  # what no node lists is short by the need, even where adopted tasks claim to use some
        room.ordinary = {name: left for name, left in room.ordinary.items() if name in listed}
    if rooms := [room for room in rooms if room.has_ports(task)]:
        room = min(rooms, key=lambda room: (room.worst_shortfall(task), room.node.id))
        explanation["closest"] = {"node": room.node.id, "short": format_amounts(tuple(room.lacks(task).items()))}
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


def announce(cell, task):
    if not task.announced:
        task.announced = True
        resources, explanation = format_amounts(task.request.resources), explain(cell, cell.unit_of(task))
        cell.publish("task.waiting", task.request, resources=resources, explanation=explanation)


def try_unit(cell, unit):
    for task in unit:
        if task.first_try is None:
            task.first_try = cell.now
    if plan := plan_for(cell, unit):
        carry_out(cell, plan)
    elif spent := [task for task in unit if reached(cell.now, task.last_round_at) and not cell.behind]:
        cell.fail_together(dict.fromkeys(spent, "max_rounds_exceeded"), explain(cell, unit))
    else:
        for task in unit:
            announce(cell, task)
        review_reservation(cell, unit)


def take_turn(cell, task):
    unit = cell.unit_of(task)
    can_be_tried = not task.is_adoption and cell.is_complete(unit)
    if can_be_tried and task is not unit[0]:
        return  # a complete gang stands where its first member does
    late = [member for member in unit if reached(cell.now, member.deadline)]
    if task in late or (late and can_be_tried):
        spent = [member for member in unit if member in late or reached(cell.now, member.last_round_at)]
        reasons = {member: "deadline_exceeded" if member in late else "max_rounds_exceeded" for member in spent}
        cell.fail_together(reasons, explain(cell, unit))
    elif can_be_tried:
        try_unit(cell, unit)
    else:
        announce(cell, task)


def run_rounds(cell):
    """Run rounds until one changes nothing."""
    before = None
    while before != (before := (len(cell.decisions), [task.reserved for task in cell.waiting])):
        for task in sorted(cell.waiting, key=lambda task: task.queue_position):
            if task in cell.waiting:
                take_turn(cell, task)


def next_round_at(cell):
    """The next instant at which the clock alone may change a decision."""
    times = [cell.stopped_at(entry) for entry in cell.stopping if cell.waiting]
    for task in cell.waiting:
        times += [task.deadline, task.last_round_at, task.holds_out_until, task.may_reserve_at]
    return min((time for time in times if time is not None and time > cell.now), default=None)
