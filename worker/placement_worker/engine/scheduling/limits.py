"""Evicts under a queue's limit, on any node, so that a unit with a better rank can be admitted."""

from collections.abc import Sequence

from placement_worker.cluster.gangs import PlacedGang
from placement_worker.cluster.task import Cycle, Task
from placement_worker.engine.scheduling.plan import Plan
from placement_worker.engine.state.units import Unit
from placement_worker.queues.admission import Refusal, refusal
from placement_worker.queues.levels import Use
from placement_worker.queues.queue import Queue
from placement_worker.queues.reclaim import ReclaimPolicy
from placement_worker.queues.tree import QueueTree


def refusal_in(plan: Plan, tree: QueueTree, unit: Unit) -> Refusal | None:
    return refusal(tree, unit.first.request, unit.needs, [each.task for each in plan.evictions])


def evict_for_limits(plan: Plan, tree: QueueTree, unit: Unit, cycle: Cycle) -> bool:
    """Whether it is admitted once the victims, which are added to the plan, are gone."""
    policy, placed = plan.state.preemption, plan.state.cluster.placed
    asker = next((task for task in unit.members if task.request.spec.preempts), None)
    excess = _Excess(tree, unit, [each.task for each in plan.evictions])
    if asker is None or not excess.limits or not isinstance(policy, ReclaimPolicy):
        return False
    tasks = policy.suspects_under(asker.request, cycle, excess.limits[-1])
    victims = policy.victims_among(
        [task for task in tasks if placed.get(task.request.task) is task], asker.request, cycle
    )
    for victim in victims:
        excess.book(victim.tasks, -1)
    if excess.remains:
        return False
    evicted: list[Task] = []
    broken: set[PlacedGang | None] = set()
    for victim in victims:
        if victim.gang not in broken:
            excess.book(victim.tasks, 1)
            if excess.remains:
                excess.book(victim.tasks, -1)
                evicted += victim.everyone or victim.tasks
                broken.update([victim.gang] if victim.everyone else ())
    for task in dict.fromkeys(evicted):
        plan.preempt(task, asker, cycle)
    return refusal_in(plan, tree, unit) is None


class _Excess:
    """How far the unit would take each queue on its path past its limit."""

    def __init__(self, tree: QueueTree, unit: Unit, gone: list[Task]) -> None:
        self._tree = tree
        self._over: dict[Queue, Use] = {
            queue: {
                name: queue.covered.get(name, 0) + need - queue.limit[name]
                for name, need in unit.needs
                if name in queue.limit
            }
            for queue in tree.of(unit.first.request).limited
        }
        self.book(gone, -1)
        self.limits = [queue for queue, over in self._over.items() if any(amount > 0 for amount in over.values())]

    def book(self, tasks: Sequence[Task], sign: int) -> None:
        for task in tasks:
            for queue in self._tree.of(task.request).limited:
                over = self._over.get(queue, {})
                for name, amount in task.request.resources:
                    if name in over:
                        over[name] += sign * amount

    @property
    def remains(self) -> bool:
        return any(amount > 0 for queue in self.limits for amount in self._over[queue].values())
