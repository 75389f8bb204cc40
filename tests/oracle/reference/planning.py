"""Where a unit (one task, or a gang's waiting members) would go, and whom it would evict. Nothing is changed here."""

from dataclasses import dataclass

from tests.oracle.reference.rules import failed_check, rank, visible_room, wanted_nodes


@dataclass
class Plan:
    evictions: list  # (placement, reason, by)
    placements: list


def without(placed, gone):
    return [each for each in placed if each not in gone]


def replacements(cell, unit):
    evictions = {}
    for task in unit:
        for old in cell.replaced_by(task):
            evictions.setdefault(old, (old, "replaced", task))
    return list(evictions.values())


def placed_as_seen_by(cell, unit):
    return without(cell.placed, [old for old, _, _ in replacements(cell, unit)])


def domains(cell, unit, first_member_key):
    """The sets of nodes that the unit may use, in the order to try them."""
    nodes = list(cell.nodes.values())
    within = unit[0].gang and unit[0].request.gang.within
    if not within:
        return [nodes]
    fixed = [member.node.attribute(within) for member in cell.staying_members(unit)]
    values = [value for value in fixed if value is not None][:1]
    values = values or [node.attribute(within) for node in sorted(nodes, key=first_member_key)]
    return [
        [node for node in nodes if node.attribute(within) == value]
        for value in dict.fromkeys(values)
        if value is not None
    ]


def victims_on(cell, task, node, placed):
    def may_evict(placement):
        return placement.task.spec.preemptible and placement.task.spec.priority < task.spec.priority

    candidates = [each for each in placed if each.node is node and all(map(may_evict, with_gang_mates([each], placed)))]
    victims = sorted(candidates, key=lambda each: -each.task.spec.priority)
    for candidate in list(victims):
        others = without(victims, [candidate])
        if not failed_check(cell, task, node, without(placed, others)):
            victims = others
    return victims if victims and not failed_check(cell, task, node, without(placed, victims)) else []


def with_gang_mates(victims, placed):
    everyone = []
    for victim in victims:
        mates = [each for each in placed if victim.task.gang and each.task.gang == victim.task.gang]
        everyone += [victim, *mates]
    return list(dict.fromkeys(everyone))


def preempt(cell, task, nodes, placed):
    """The node to take and the tasks to evict for it."""
    options = [(node, victims) for node in nodes if (victims := victims_on(cell, task, node, placed))]
    options.sort(key=lambda option: (option[1][0].task.spec.priority, len(option[1]), option[0].id))
    for node, victims in options:
        evicted = with_gang_mates(victims, placed)
        if not failed_check(cell, task, node, without(placed, evicted)):
            return node, evicted
    return None, []


def plan_among(cell, unit, nodes, may_preempt):
    plan = Plan(replacements(cell, unit), [])
    placed = placed_as_seen_by(cell, unit)
    for task in unit:
        wanted = wanted_nodes(cell, task, nodes)
        fitting = [node for node in wanted if not failed_check(cell, task, node, placed)]
        node = min(fitting, key=lambda node: rank(cell, task, node, placed), default=None)
        if node is None and may_preempt:
            node, victims = preempt(cell, task, wanted, placed)
            plan.evictions += [(victim, "preempted", task) for victim in victims]
            placed = without(placed, victims)
        if node is None:
            return None
        stopping_ports = [port for entry in cell.stopping if entry.node_id == node.id for port in entry.ports]
        stopping_ports += [port for old, _, _ in plan.evictions if old.node is node for port in old.ports]
        plan.placements.append(visible_room(cell, task, node, placed).place(task, stopping_ports))
        placed = [*placed, plan.placements[-1]]
    return plan


def plan_for(cell, unit):
    first, placed = unit[0], placed_as_seen_by(cell, unit)

    def preference(node):
        can_take = wanted_nodes(cell, first, [node]) and not failed_check(cell, first, node, placed)
        return not can_take, rank(cell, first, node, placed)

    choices = domains(cell, unit, preference)
    for may_preempt in (False, True) if len(choices) > 1 else (True,):
        for nodes in choices:
            if plan := plan_among(cell, unit, nodes, may_preempt):
                return plan
    return None
