"""Who may evict whom, and what a victim costs. Nothing else in the engine compares priorities to decide that."""

from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import TypeAlias

from msgspec import Struct

from placement_worker.cluster.cluster import Cluster
from placement_worker.cluster.gangs import PlacedGang, own_standing
from placement_worker.cluster.task import NO_REACH, Cycle, Task
from placement_worker.events.decisions import EvictionReason
from placement_worker.events.model import Spec, TaskRequest

Cost: TypeAlias = tuple[float, ...]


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
        """Within its own queue, it may evict the tasks whose standing is below this."""
        return asker.priority if asker.preempts else NO_REACH

    def widest_reach(self, asker: TaskRequest, cycle: Cycle) -> int:
        """Every victim of a task with its priority has a standing below this."""
        return asker.spec.priority

    def has_victims(self, asker: TaskRequest, cycle: Cycle) -> bool:
        """False if the cell certainly holds nothing that this task may evict."""
        return self._index.has_any_below(self.reach(asker.spec))

    def spares_own_gang(self, asker: TaskRequest) -> bool:
        """Whether its victims differ from those of a like task in no gang. Only adoptions can bring that about."""
        gang = self._gangs.of(asker)
        return gang is not None and gang.standing < self.reach(asker.spec)

    def victims_among(self, tasks: Iterable[Task], asker: TaskRequest, cycle: Cycle) -> list[Victim]:
        """The dearest first: the highest priority, then the most tasks, then the oldest."""
        reach, own = self.reach(asker.spec), self._gangs.of(asker)
        victims: list[Victim] = []
        members: dict[PlacedGang, list[Task]] = {}
        for task in tasks:
            if task.order and own_standing(task) < reach:
                if (gang := self._gangs.of(task.request)) is None:
                    victims.append(alone(task, None))
                elif gang is not own and gang.standing < reach:
                    members.setdefault(gang, []).append(task)
        for gang, here in members.items():
            victims += of_gang(gang, here, whole=True)
        return sorted(victims, key=attrgetter("rank"))

    def cost(self, evicted: Sequence[Task]) -> Cost:
        """Their top priority, and then their number."""
        return max([task.request.spec.priority for task in evicted], default=NO_REACH), len(evicted)

    def grounds(self, victim: Task, asker: TaskRequest, cycle: Cycle) -> tuple[EvictionReason, str | None]:
        """The eviction's reason, and its message."""
        return "preempted", None


def alone(task: Task, gang: PlacedGang | None) -> Victim:
    return Victim((-task.request.spec.priority, -1, task.order), (task,), gang)


def of_gang(gang: PlacedGang, members: Sequence[Task], whole: bool) -> list[Victim]:
    """The newest of these members that it can spare, and for the others the gang itself, if it may go `whole`."""
    spare = sorted(members, key=attrgetter("order"), reverse=True)[: gang.spare]
    victims = [alone(task, gang) for task in spare]
    if whole and len(spare) < len(members):
        everyone, aside = gang.in_order, set(spare)
        rest = [task for task in everyone if task not in aside] if aside else everyone
        victims.append(Victim((-gang.standing, -len(everyone), everyone[0].order), rest, gang, everyone))
    return victims
