"""Whether the limits and the others' guarantees let a unit in. `placed` is the placements to judge by."""

from collections import Counter

from tests.oracle.reference.queues import guarantee, named_queues, path, settings


def total(tasks):
    return sum((Counter(task.needs) for task in tasks), Counter())


def capacity(cell):
    return sum((Counter(node.resources) for node in cell.nodes.values() if node.state != "down"), Counter())


def passed_limits(cell, unit, placed):
    """Each (queue, resource) that the unit would take past its limit, from its own queue upwards."""
    needs, passed = total(unit), []
    for queue in path(unit[0].queue):
        if limit := settings(cell.policy, queue, named_queues(cell)).limit:
            use = total(each.task for each in placed if queue in path(each.task.queue))
            passed += [(queue, name) for name, most in sorted(limit) if needs[name] and use[name] + needs[name] > most]
    return passed


def owed_to_others(cell, unit, placed):
    """The resources of which the unit would hold for good what other queues are guaranteed."""
    if unit[0].spec.preemptible:
        return []
    own, firm = unit[0].queue, [*unit, *(each.task for each in placed if not each.task.spec.preemptible)]
    queues = {task.queue for task in firm} | cell.policy.queues.keys()
    use = {queue: total(task for task in firm if task.queue == queue) for queue in queues}
    promised = {queue: Counter(guarantee(cell, queue)) for queue in queues}
    return [
        name
        for name in sorted(total(unit))
        if any(promised[queue][name] for queue in queues - {own})
        and use[own][name] > promised[own][name]
        and sum(max(promised[queue][name], use[queue][name]) for queue in queues) > capacity(cell)[name]
    ]


def refusal(cell, unit, placed):
    """Why the unit is not admitted, as in an explanation. None if it is."""
    if not cell.policy.queues:
        return None
    for queue, name in passed_limits(cell, unit, placed):
        return {"cause": "queue_limit", "queue": queue, "resource": name}
    for name in owed_to_others(cell, unit, placed):
        return {"cause": "queue_guarantees", "queue": unit[0].queue, "resource": name}
    return None
