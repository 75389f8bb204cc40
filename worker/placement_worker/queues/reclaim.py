"""Who may evict whom in a cell that queues share."""

from collections.abc import Iterable, Iterator, Sequence
from operator import itemgetter

import numpy as np
from msgspec import Struct

from placement_worker.cluster.cluster import Cluster
from placement_worker.cluster.columns import Column
from placement_worker.cluster.gangs import PlacedGang
from placement_worker.cluster.task import NO_PRIORITY, NO_REACH, Cycle, Rank, Task
from placement_worker.events.decisions import EvictionReason
from placement_worker.events.model import TaskRequest
from placement_worker.queues.levels import BORROWED, GUARANTEED
from placement_worker.queues.queue import VICTIM_AMOUNTS, VICTIM_LEVEL, VICTIM_PRIORITY, Queue
from placement_worker.queues.tree import QueueTree
from placement_worker.rules.preemption import Cost, PreemptionPolicy, Victim, alone, of_gang

_ROUNDING = 1 - 1e-9


class Suspects(Struct, frozen=True, gc=False):
    """Possible victims, as rows of `Queue.victims`."""

    victims: Column
    tops: Column  # the highest level in each one's queue
    floor: Cost | None  # if queues were left out: what a node costs at least when its best victim is from one


class ReclaimPolicy(PreemptionPolicy):
    """A victim ranks strictly behind the asker. So the ranks of the placed tasks only improve, and nothing loops.

    Ranks follow commits and not plans, so they are the same throughout a cycle.
    """

    def __init__(self, cluster: Cluster, tree: QueueTree) -> None:
        super().__init__(cluster)
        self._tree, self._standings, self._fair = tree, tree.standings, tree.policy.reclaim == "fair"
        self._latest: tuple[Cycle, dict[int, Suspects]] | None = None  # a gang asks once for each member

    def widest_reach(self, asker: TaskRequest, cycle: Cycle) -> int:
        tier, priority = _rank(cycle)[0], asker.spec.priority
        return priority if not cycle.may_reclaim else NO_PRIORITY if tier == GUARANTEED else priority + 1

    def has_victims(self, asker: TaskRequest, cycle: Cycle) -> bool:
        return asker.spec.preempts and self.outranks_any(self._tree.of(asker), _rank(cycle), cycle.may_reclaim)

    def outranks_any(self, own: Queue, rank: Rank, may_reclaim: bool, under: Queue | None = None) -> bool:
        """False if there certainly is no victim in this queue or below it, or else in the cell."""
        tier, priority, tasks = rank[0], -rank[1], own.line.tasks
        if tier == GUARANTEED and tasks and (last := tasks[-1].request.spec).preemptible and last.priority < priority:
            return True
        lowest, top = self._standings.worst(under)
        if lowest < priority:
            return True
        if not may_reclaim or lowest == NO_PRIORITY or (under is own and not own.children):
            return False
        return tier == GUARANTEED or (self._fair and lowest == priority and top > rank[2])

    def suspects(self, asker: TaskRequest, cycle: Cycle, queues: int) -> Suspects:
        """At least all its possible victims in so many of the queues that are furthest over, and in any that tie."""
        if self._latest is None or self._latest[0] is not cycle:
            self._latest = cycle, {}
        known = self._latest[1]
        return known.get(queues) or known.setdefault(queues, self._suspects(asker, cycle, queues))

    def _suspects(self, asker: TaskRequest, cycle: Cycle, queues: int) -> Suspects:
        standings, own, priority = self._standings, self._tree.of(asker), asker.spec.priority
        tier, _, level = _rank(cycle)
        slots, floor = self._slots_with_victims(cycle), None
        if len(slots) > 2 * queues:
            slots, floor = standings.furthest_over(slots, queues)
        parts = [queue.victims(BORROWED) for slot in slots.tolist() if (queue := standings.queues[slot])]
        tops = standings.top[slots]
        if (tier == GUARANTEED and floor is None) or not parts:
            own_part = own.victims(GUARANTEED)
            parts.append(own_part[own_part[:, VICTIM_PRIORITY] < priority])
            tops = np.append(tops, np.inf)
        victims, tops = np.concatenate(parts), np.repeat(tops, [len(part) for part in parts])
        if tier == BORROWED or not cycle.may_reclaim:
            chosen = victims[:, VICTIM_PRIORITY] < priority
            if cycle.may_reclaim and self._fair:
                chosen |= (victims[:, VICTIM_PRIORITY] == priority) & (victims[:, VICTIM_LEVEL] >= level * _ROUNDING)
            victims, tops = victims[chosen], tops[chosen]
        return Suspects(victims, tops, None if floor is None else (0, *floor))

    def amounts(self, victims: Column, resource: str) -> Column | None:
        """What each of the suspects holds. None for a resource that nodes have only in their revocable pools."""
        resources = self._tree.resources
        return victims[:, VICTIM_AMOUNTS + resources.index(resource)] if resource in resources else None

    def suspects_under(self, asker: TaskRequest, cycle: Cycle, limited: Queue) -> Iterator[Task]:
        """At least all its possible victims in that queue and below it."""
        own, rank = self._tree.of(asker), _rank(cycle)
        if not self.outranks_any(own, rank, cycle.may_reclaim, limited):
            return
        queues = [self._standings.queues[slot] for slot in self._slots_with_victims(cycle).tolist()]
        for queue in dict.fromkeys([*queues, own]):
            if queue is not None and limited in queue.limited:
                for task in reversed(queue.line.tasks):
                    spec = task.request.spec
                    if not spec.preemptible or (rank[0] == BORROWED and spec.priority > asker.spec.priority):
                        break
                    yield task

    def _slots_with_victims(self, cycle: Cycle) -> Column:
        self._standings.refresh()
        (tier, negated, level), lowest = _rank(cycle), self._standings.lowest
        if cycle.may_reclaim and tier == GUARANTEED:
            return np.flatnonzero(lowest != NO_PRIORITY)
        chosen = lowest < -negated
        if cycle.may_reclaim and self._fair:
            chosen |= (lowest == -negated) & (self._standings.top > level)
        return np.flatnonzero(chosen)

    def victims_among(self, tasks: Iterable[Task], asker: TaskRequest, cycle: Cycle) -> list[Victim]:
        """The best rank first, then the oldest. Those of one queue, tier and priority trade turns as usual."""
        own_gang = self._gangs.of(asker)
        ranked: list[tuple[Rank, int, str | None, Victim]] = []
        members: dict[PlacedGang, list[Task]] = {}
        for task in tasks:
            if (rank := self._rank_if_victim(task, asker, cycle)) is not None:
                if (gang := self._gangs.of(task.request)) is None:
                    ranked.append((rank, task.order, task.request.queue, alone(task, None)))
                elif gang is not own_gang:
                    members.setdefault(gang, []).append(task)
        for gang, here in members.items():
            whole = all(self._rank_if_victim(task, asker, cycle) for task in gang.members)
            for victim in of_gang(gang, here, whole):
                rank, best = self._best(victim.everyone or victim.tasks)
                ranked.append((rank, victim.rank[2], best.request.queue, victim))
        ranked.sort(key=itemgetter(0, 1))
        if not members and len({queue for _, _, queue, _ in ranked}) == len(ranked):
            return [victim for _, _, _, victim in ranked]
        groups: dict[tuple[str | None, int, int], list[Victim]] = {}
        for rank, _, queue, victim in sorted(ranked, key=lambda each: each[3].rank, reverse=True):
            groups.setdefault((queue, rank[0], rank[1]), []).append(victim)
        return [groups[queue, rank[0], rank[1]].pop() for rank, _, queue, _ in ranked]

    def cost(self, evicted: Sequence[Task]) -> Cost:
        """By the best-ranked: borrowed, of a low priority, from the queue that is furthest over. Then their number."""
        if not evicted:
            return NO_REACH, 0, 0, 0
        (tier, negated, _), best = self._best(evicted)
        if tier == GUARANTEED:  # so it is the asker's own queue, on every node
            return 1, -negated, 0, len(evicted)
        self._standings.refresh()
        return 0, -negated, -self._standings.top[self._tree.of(best.request).slot], len(evicted)

    def grounds(self, victim: Task, asker: TaskRequest, cycle: Cycle) -> tuple[EvictionReason, str | None]:
        if victim.request.queue == asker.queue or victim.request.spec.priority < asker.spec.priority:
            return "preempted", None
        taker, owner = self._tree.of(asker).name, self._tree.of(victim.request).name
        why = "is within its guarantee" if _rank(cycle)[0] == GUARANTEED else "has less of its fair share"
        return (
            "reclaimed",
            f"Queue {owner} had borrowed the room. Task {asker.task} took it for queue {taker}, which {why}.",
        )

    def _best(self, tasks: Sequence[Task]) -> tuple[Rank, Task]:
        rank, _, task = min([(self._tree.of(task.request).rank(task), task.order, task) for task in tasks])
        return rank, task

    def _rank_if_victim(self, task: Task, asker: TaskRequest, cycle: Cycle) -> Rank | None:
        spec, own = task.request.spec, _rank(cycle)
        if not spec.preemptible or not task.order:
            return None
        same_queue = task.request.queue == asker.queue
        if spec.priority >= asker.spec.priority:
            on_level = own[0] == BORROWED
            if same_queue or not cycle.may_reclaim or (on_level and not self._fair):
                return None
        rank = self._tree.of(task.request).rank(task)
        return rank if rank > own and (same_queue or rank[0] == BORROWED) else None


def _rank(cycle: Cycle) -> Rank:
    assert cycle.rank is not None
    return cycle.rank
