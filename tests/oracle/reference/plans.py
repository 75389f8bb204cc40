"""One try: the members take their nodes one by one, without backtracking. Nothing is changed here."""

from dataclasses import dataclass

from tests.oracle.reference.disruptions import kept_room, starts_first
from tests.oracle.reference.reclaiming import reason_for
from tests.oracle.reference.rules import failed_check, rank, visible_room, wanted_nodes
from tests.oracle.reference.state import without
from tests.oracle.reference.victims import preempt


@dataclass
class Plan:
    evictions: list  # (placement, reason, by)
    placements: list
    victims: list  # those of the evicted that were in the way on a node


def first_evictions(cell, unit):
    """Those that don't depend on where the unit goes."""
    evictions = {}
    for task in unit:
        for old in cell.replaced_by(task):
            evictions.setdefault(old, (old, "replaced", task))
    return [*evictions.values(), *cell.under_limit]


def placed_as_seen_by(cell, unit):
    evictions = first_evictions(cell, unit)
    kept = [kept_room(old) for old, reason, by in evictions if reason == "replaced" and starts_first(by)]
    return without(cell.booked, [old for old, _, _ in evictions]) + kept


def partial_plan(cell, unit, choices, may_preempt):
    """`choices` gives each member its nodes, in the order of their turns. It passes over those that find none."""
    plan = Plan(first_evictions(cell, unit), [], [])
    placed = placed_as_seen_by(cell, unit)
    for task, nodes in choices.items():
        wanted = wanted_nodes(cell, task, nodes)
        fitting = [node for node in wanted if not failed_check(cell, task, node, placed)]
        node = min(fitting, key=lambda node: rank(cell, task, node, placed), default=None)
        if node is None and may_preempt:
            node, victims = preempt(cell, task, wanted, placed)
            plan.evictions += [(victim, reason_for(task, victim), task) for victim in victims]
            plan.victims += victims
            placed = without(placed, victims)
        if node is None:
            continue
        stopping_ports = [port for entry in cell.stopping if entry.node_id == node.id for port in entry.ports]
        stopping_ports += [port for old, _, _ in plan.evictions if old.node is node for port in old.ports]
        plan.placements.append(visible_room(cell, task, node, placed).place(task, stopping_ports))
        placed = [*placed, plan.placements[-1]]
    return plan


def whole_plan(cell, unit, choices, may_preempt):
    plan = partial_plan(cell, unit, choices, may_preempt)
    if not any(task.counts_tasks for task in unit):
        plan.placements.sort(key=lambda each: each.task.order)
    return plan if len(plan.placements) == len(unit) else None


def in_arrival_order(cell, unit, nodes, may_preempt=False):
    return whole_plan(cell, unit, dict.fromkeys(unit, nodes), may_preempt)


def on_nodes(cell, unit, seats, may_preempt=False):
    """`seats` gives each member its one node, in the order of their turns."""
    return whole_plan(cell, unit, {task: [node] for task, node in seats.items()}, may_preempt)
