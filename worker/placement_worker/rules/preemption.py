"""Who may evict whom, and what a victim costs. Nothing else in the engine compares priorities to decide that."""

from collections.abc import Sequence
from operator import attrgetter

from msgspec import Struct

from placement_worker.cluster.cluster import Cluster
from placement_worker.cluster.gangs import PlacedGang, own_standing
from placement_worker.cluster.node import Node
from placement_worker.cluster.task import NO_REACH, Task
from placement_worker.events.model import Spec, TaskRequest


class Victim(Struct, frozen=True, gc=False):
    """Tasks that leave together, or stay together: a task alone, an elastic gang's spare member, or a whole gang."""

    rank: tuple[int, int, int]  # the lowest is the dearest
    tasks: Sequence[Task]  # they must all go for the victim to be gone; a gang's spare members are not among them
    gang: PlacedGang | None = None
    everyone: Sequence[Task] = ()  # the gang's members, if evicting this takes the whole gang


class PreemptionPolicy:
    """A task may evict preemptible tasks of a lower priority, but not its own gang.

    A victim takes the rest of its gang with it. So it is a victim only if each of them could be one.
    """

    def __init__(self, cluster: Cluster) -> None:
        self._index, self._gangs = cluster.preemptible, cluster.gangs

    @staticmethod
    def reach(asker: Spec) -> int:
        """It may evict the tasks whose standing is below this."""
        return asker.priority if asker.preempts else NO_REACH

    def has_victims(self, asker: Spec) -> bool:
        """False if the cell certainly holds nothing that this task may evict."""
        return self._index.has_any_below(self.reach(asker))

    def spares_own_gang(self, asker: TaskRequest) -> bool:
        """Whether its victims differ from those of a like task in no gang. Only adoptions can bring that about."""
        gang = self._gangs.of(asker)
        return gang is not None and gang.standing < self.reach(asker.spec)

    def victims_on(self, node: Node, asker: TaskRequest) -> list[Victim]:
        """The dearest first: the highest priority, then the most tasks, then the oldest."""
        reach, own = self.reach(asker.spec), self._gangs.of(asker)
        victims: list[Victim] = []
        members: dict[PlacedGang, list[Task]] = {}
        for task in node.tasks.values():
            if task.order and own_standing(task) < reach:
                if (gang := self._gangs.of(task.request)) is None:
                    victims.append(_alone(task, None))
                elif gang is not own and gang.standing < reach:
                    members.setdefault(gang, []).append(task)
        for gang, here in members.items():
            spare = sorted(here, key=attrgetter("order"), reverse=True)[: gang.spare]
            victims += [_alone(task, gang) for task in spare]
            if len(spare) < len(here):
                everyone, aside = gang.in_order, set(spare)
                rest = [task for task in everyone if task not in aside] if aside else everyone
                victims.append(Victim((-gang.standing, -len(everyone), everyone[0].order), rest, gang, everyone))
        return sorted(victims, key=attrgetter("rank"))

    @staticmethod
    def cost(evicted: Sequence[Task]) -> tuple[int, int]:
        """Their top priority, and then their number."""
        return max([task.request.spec.priority for task in evicted], default=NO_REACH), len(evicted)


def _alone(task: Task, gang: PlacedGang | None) -> Victim:
    return Victim((-task.request.spec.priority, -1, task.order), (task,), gang)
