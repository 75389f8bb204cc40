"""Who may evict whom, and what a victim costs. Nothing else in the engine compares priorities to decide that."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

from placement_worker.cluster.cluster import Cluster
from placement_worker.cluster.node import Node
from placement_worker.cluster.task import Task
from placement_worker.events.model import Spec


class PreemptionPolicy:
    """A task may evict preemptible tasks of a lower priority. A victim takes the rest of its gang with it."""

    def __init__(self, cluster: Cluster, gang_of: Callable[[Task], Collection[Task]]) -> None:
        """`gang_of` gives the placed members of a task's gang."""
        self._index = cluster.preemptible
        self._gang_of = gang_of

    @staticmethod
    def outranks(priority: int, victim_priority: Any) -> Any:
        """The victim's priority may be a column."""
        return victim_priority < priority

    def has_victims(self, asker: Spec) -> bool:
        """False if the cell certainly holds nothing that this task may evict."""
        return any(self.outranks(asker.priority, other) for other in self._index.priorities)

    def victims_on(self, node: Node, asker: Spec) -> list[Task]:
        """The tasks that it may evict, cheapest first: the lowest priority, and then the youngest."""
        victims = [task for task in node.tasks.values() if task.order and self._may_evict(asker, task)]
        return sorted(victims, key=lambda task: (task.request.spec.priority, -task.order))

    def casualties(self, victim: Task) -> list[Task]:
        """The victim, and all that must go with it."""
        return [victim, *(mate for mate in self._gang_of(victim) if mate is not victim)]

    @staticmethod
    def cost(victims: Sequence[Task]) -> tuple[int, int]:
        """Of evicting these from one node: their top priority, and then their number."""
        return max(task.request.spec.priority for task in victims), len(victims)

    def _may_evict(self, asker: Spec, task: Task) -> bool:
        spec = task.request.spec
        return spec.preemptible and self.outranks(asker.priority, spec.priority)
