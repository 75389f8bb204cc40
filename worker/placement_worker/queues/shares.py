"""What each queue would settle at if all the active ones kept asking. It is shown to people; no decision uses it."""

from placement_worker.queues.levels import Use
from placement_worker.queues.queue import Queue
from placement_worker.queues.tree import QueueTree


def fair_shares(tree: QueueTree) -> dict[Queue, Use]:
    """Each has its guarantee, and the rest goes by weight. What a limit keeps from one queue goes to the others."""
    tree.settle()
    weights = {queue: float(queue.scale.weight) for queue in tree.by_name.values() if queue.tasks or queue.lingers}
    shares: dict[Queue, Use] = {queue: {} for queue in weights}
    for resource, capacity in tree.capacity.items():
        for queue, amount in _fill(weights, resource, capacity).items():
            shares[queue][resource] = round(amount)
    return shares


def _fill(weights: dict[Queue, float], resource: str, capacity: int) -> dict[Queue, float]:
    """All rise together, and those under a limit stop at the level where it is reached. The lowest limits go first."""
    floors = {queue: queue.line.guarantee.get(resource, 0) for queue in weights}
    if (promised := sum(floors.values())) >= capacity:
        return {queue: floor * capacity / promised for queue, floor in floors.items()}
    under: dict[Queue, list[Queue]] = {}
    for queue in weights:
        for above in queue.limited:
            if resource in above.limit:
                under.setdefault(above, []).append(queue)
    bounds = [(under[top], top.limit[resource]) for top in sorted(under, key=lambda top: -top.name.count("/"))]
    levels = dict.fromkeys(weights, float("inf"))
    for queues, most in [*bounds, (list(weights), capacity)]:
        rest, rising = float(most - sum(floors[queue] for queue in queues)), sum(weights[queue] for queue in queues)
        for queue in sorted(queues, key=levels.__getitem__):
            levels[queue] = min(levels[queue], rest / max(rising, weights[queue]))
            rest, rising = rest - levels[queue] * weights[queue], rising - weights[queue]
    return {queue: floors[queue] + levels[queue] * weight for queue, weight in weights.items()}
