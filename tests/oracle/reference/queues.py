"""The tree of queues: the settings of each, which are active, and what share each has."""

from fractions import Fraction

from placement_worker.events.model import DEFAULT_QUEUE, QueueSettings

OTHERS = "*"


def path(queue):
    """The queue, and those above it, upwards."""
    parts = queue.split("/")
    return ["/".join(parts[:length]) for length in range(len(parts), 0, -1)]


def parent(queue):
    return queue.rpartition("/")[0]


def has_listed_below(policy, queue):
    return any(queue in path(listed)[1:] for listed in policy.queues)


def named_queues(cell):
    """Those that tasks name, or named until they were evicted a short while ago."""
    return {task.queue for task in [*cell.waiting, *(each.task for each in cell.placed)]} | cell.lingering.keys()


def settings(policy, queue, named):
    if queue in policy.queues:
        return policy.queues[queue]
    if queue in named and queue != DEFAULT_QUEUE and not has_listed_below(policy, queue):
        return policy.queues.get(OTHERS, QueueSettings())
    return QueueSettings()


def guarantee(cell, queue):
    return dict(cell.policy.queues.get(queue, QueueSettings()).guarantee)


def takes_request(policy, task):
    queue = task.queue
    if policy.queues and queue != DEFAULT_QUEUE:
        is_known = queue in policy.queues or OTHERS in policy.queues
        if not is_known or has_listed_below(policy, queue):
            return False
    return allows_priority(policy, task)


def allows_priority(policy, task):
    caps = [settings(policy, each, [task.queue]).max_priority for each in path(task.queue)]
    return all(cap is None or task.spec.priority <= cap for cap in caps)


def share(cell, queue):
    """Its weight down the tree. The sum of the top level's weights is left out, as all queues have it in common."""
    named = named_queues(cell)
    active = {above for each in named for above in path(each)}

    def weight(name):
        return Fraction(str(settings(cell.policy, name, named).weight))

    *lower, top = path(queue)
    product = weight(top)
    for name in lower:
        product *= weight(name) / sum(weight(other) for other in active if parent(other) == parent(name))
    return product
