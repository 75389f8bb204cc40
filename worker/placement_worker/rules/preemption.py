"""Who may evict whom, and what a victim costs. Nothing else in the engine compares priorities to decide that."""

from collections.abc import Collection, Sequence
from typing import Any, Protocol

from placement_worker.cluster.cluster import Cluster
from placement_worker.cluster.node import Node
from placement_worker.cluster.task import Task
from placement_worker.events.model import Spec


class PlacedGangs(Protocol):
    @property
    def mixed(self) -> Collection[object]:
        """The gangs whose placed members differ in priority, or in whether they are preemptible."""

    def is_mixed(self, task: Task) -> bool: ...

    def placed_with(self, task: Task) -> Collection[Task]: ...


class PreemptionPolicy:
    """A task may evict preemptible tasks of a lower priority.

    A victim takes the rest of its gang with it. So it is a victim only if each of them could be one.
    """

    def __init__(self, cluster: Cluster, gangs: PlacedGangs) -> None:
        self._index, self._placed, self._gangs = cluster.preemptible, cluster.placed, gangs

    @property
    def is_local(self) -> bool:
        """Whether the victims on a node depend on that node alone."""
        return not self._gangs.mixed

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
        if not self.is_local:
            victims = [task for task in victims if not self._is_shielded(asker, task)]
        return sorted(victims, key=lambda task: (task.request.spec.priority, -task.order))

    def casualties(self, victim: Task) -> list[Task]:
        """The victim, and all that must go with it."""
        return [
            victim,
            *(mate for mate in self._gangs.placed_with(victim) if mate is not victim and self._is_placed(mate)),
        ]

    @staticmethod
    def cost(victims: Sequence[Task]) -> tuple[int, int]:
        """Of evicting these from one node: their top priority, and then their number."""
        return max(task.request.spec.priority for task in victims), len(victims)

    def _is_shielded(self, asker: Spec, task: Task) -> bool:
        return self._gangs.is_mixed(task) and not all(self._may_evict(asker, each) for each in self.casualties(task))

    def _is_placed(self, task: Task) -> bool:
        """False once a plan counts it as gone."""
        return self._placed.get(task.request.task) is task

    def _may_evict(self, asker: Spec, task: Task) -> bool:
        spec = task.request.spec
        return spec.preemptible and self.outranks(asker.priority, spec.priority)
