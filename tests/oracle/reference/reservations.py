"""Keeping, dropping and taking a unit's reservation, after a try that failed."""

from tests.oracle.reference.planning import domains, placed_as_seen_by
from tests.oracle.reference.room import Room
from tests.oracle.reference.rules import broken_rule, holders_ahead, wanted_nodes
from tests.oracle.reference.state import reached


def is_large_enough(node, tasks):
    seated = []
    for task in tasks:
        if Room(node, seated).lacks(task):
            return False
        seated.append(Room(node, seated).place(task))
    static = [port for task in tasks for port in task.spec.static_ports]
    ports_needed = sum(Room(node, []).ports_needed(task) for task in tasks)
    return len(set(static)) == len(static) and ports_needed <= len(node.port_range)


def can_serve(cell, task, node, placed, claims):
    return (
        wanted_nodes(cell, task, [node])
        and not broken_rule(cell, task, node, placed)
        and not holders_ahead(cell, task, node)
        and is_large_enough(node, [*(claim.task for claim in claims if claim.node is node), task])
    )


def closeness(task, node, placed):
    return Room(node, placed).worst_shortfall(task), node.id


def pick(cell, unit, choices):
    """A node for every member, out of that member's choices, or None."""
    placed, claims = placed_as_seen_by(cell, unit), []
    for task, nodes in zip(unit, choices, strict=True):
        serving = [node for node in nodes if can_serve(cell, task, node, placed + claims, claims)]
        if not serving:
            return None
        node = min(serving, key=lambda node: closeness(task, node, placed + claims))
        claims.append(Room(node, placed + claims).place(task))
    return [claim.node for claim in claims]


def may_reserve(cell, unit):
    holders = [task for task in cell.waiting if task.reserved]
    few_reserved = len({holder.reserved.id for holder in holders}) * 10 < len(cell.nodes)
    ahead_of_all = all(unit[0].queue_position < holder.queue_position for holder in holders)
    return reached(cell.now, unit[0].may_reserve_at) and (few_reserved or ahead_of_all)


def review_reservation(cell, unit):
    first, placed = unit[0], placed_as_seen_by(cell, unit)

    def preference(node):
        return not can_serve(cell, first, node, placed, []), closeness(first, node, placed)

    if first.reserved:
        held = [task.reserved for task in unit]
        in_one_domain = any(all(node in nodes for node in held) for nodes in domains(cell, unit, preference))
        if in_one_domain and pick(cell, unit, [[node] for node in held]):
            return
        cell.end_reservation(first)
    if not may_reserve(cell, unit):
        return
    for nodes in domains(cell, unit, preference):
        if picked := pick(cell, unit, [nodes] * len(unit)):
            for holder in cell.waiting:
                if holder.reserved in picked:
                    cell.end_reservation(holder)
            for task, node in zip(unit, picked, strict=True):
                task.reserved = node
            return
