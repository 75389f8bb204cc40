"""Whether the limits and the others' guarantees let a unit in. `placed` is the placements to judge by."""

from collections import Counter

from tests.oracle.reference.queues import guarantee, named_queues, path, settings
from tests.oracle.reference.state import running


def total(tasks):
    return sum((Counter(task.needs) for task in tasks), Counter())


def capacity(cell):
    return sum((Counter(node.capacity) for node in cell.nodes.values() if node.is_up), Counter())


def passed_limits(cell, unit, placed):
    """Each (queue, resource) that the unit would take past its limit, from its own queue upwards."""
    needs, passed = total(unit), []
    for queue in path(unit[0].queue):
        if limit := settings(cell.policy, queue, named_queues(cell)).limit:
            use = total(each.task for each in running(placed) if queue in path(each.task.queue))
            passed += [(queue, name) for name, most in sorted(limit) if needs[name] and use[name] + needs[name] > most]
    return passed


def owed_to_others(cell, own, names, tasks):
    """Those of the resources of which, with these tasks placed, a queue holds for good what others are guaranteed."""
    firm = [task for task in tasks if not task.spec.preemptible]
    queues = {task.queue for task in firm} | cell.policy.queues.keys()
    use = {queue: total(task for task in firm if task.queue == queue) for queue in queues}
    promised = {queue: Counter(guarantee(cell, queue)) for queue in queues}
    return [
        name
        for name in sorted(names)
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
    held_for_good = () if unit[0].spec.preemptible else total(unit)
    for name in owed_to_others(cell, unit[0].queue, held_for_good, [*unit, *(each.task for each in running(placed))]):
        return {"cause": "queue_guarantees", "queue": unit[0].queue, "resource": name}
    return None
