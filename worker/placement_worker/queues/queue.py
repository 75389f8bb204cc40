"""One queue: its settings, its place in the tree, and the rank of each task in it."""

from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction

import numpy as np

from placement_worker.cluster.columns import Column
from placement_worker.cluster.gangs import gang_id
from placement_worker.cluster.task import Rank, Task
from placement_worker.events.model import DEFAULT_QUEUE, Amounts, QueueSettings, TaskRequest
from placement_worker.queues.levels import BORROWED, GUARANTEED, Scale, Use, add_to
from placement_worker.queues.line import AMOUNTS, IS_GUARANTEED, PREEMPTIBLE, PRIORITY, ROW, Line, band_of, fits

# The columns of `Queue.victims`. The amounts of the cell's resources follow.
VICTIM_ROW, VICTIM_PRIORITY, VICTIM_LEVEL, VICTIM_AMOUNTS = range(4)


class Queue:
    def __init__(
        self, name: str, parent: "Queue | None", settings: QueueSettings, capacity: Use, resources: Sequence[str]
    ) -> None:
        self.name, self.parent = name, parent
        self.label = None if name == DEFAULT_QUEUE else name  # as a request has it
        self.children: dict[Queue, None] = {}
        self.line = Line(dict(settings.guarantee), resources)
        self.slot = -1  # in the tree's columns

        self.tasks = 0  # waiting and placed
        self.lingers = False  # it has just lost a task, which may be asked for again
        self.active = False
        self.children_weight = Fraction(0)  # of the active ones
        self.covered: Use = {}  # if it has a limit: its own use, and that of the queues below it

        self._capacity, self._resources = capacity, resources
        self._scale: Scale | None = None
        self._ranks: dict[Task, Rank] = {}
        self._victims: dict[int, Column] = {}
        self.configure(settings)

    def configure(self, settings: QueueSettings) -> None:
        self.settings, self.limit = settings, dict(settings.limit)
        self.weight = Fraction(repr(settings.weight))
        self.limited: list[Queue] = [queue for queue in self.path() if queue.limit]

    def path(self) -> Iterator["Queue"]:
        """Itself, then those above it."""
        queue: Queue | None = self
        while queue is not None:
            yield queue
            queue = queue.parent

    def subtree(self) -> Iterator["Queue"]:
        yield self
        for child in self.children:
            yield from child.subtree()

    def forget_ranks(self, rescale: bool = False) -> None:
        self._ranks.clear()
        self._victims.clear()
        if rescale:
            self._scale = None
            self.line.shifted = True

    @property
    def scale(self) -> Scale:
        """The weights of the top level aren't divided by their sum: that would scale every queue alike."""
        if self._scale is None:
            weight = self.weight
            if self.parent is not None:
                weight *= self.parent.scale.weight / (self.parent.children_weight or weight)
            self._scale = Scale(self.line.guarantee, self._capacity, weight)
        return self._scale

    def rank(self, task: Task) -> Rank:
        """Of a placed task."""
        rank = self._ranks.get(task)
        if rank is None:
            tier, use = self.line.standing(task)
            rank = self._ranks[task] = tier, -task.request.spec.priority, self.scale.level(use, tier)
        return rank

    def rank_if_placed(self, request: TaskRequest, needs: Amounts, replaced: Sequence[Task]) -> Rank:
        """At the end of its band. It inherits the guarantee of the tasks that it replaces."""
        line, band = self.line, band_of(request.spec)
        use = dict(line.through_band(band))
        left = line.left(band) if line.guarantee else line.guarantee
        for old in replaced:
            if old.request.queue == request.queue and band_of(old.request.spec) <= band:
                add_to(use, old.request.resources, -1)
                if line.is_guaranteed(old):
                    freed = dict(old.request.resources)
                    left = {name: amount + freed.get(name, 0) for name, amount in left.items()}
        add_to(use, needs, 1)
        tier = GUARANTEED if left and fits(needs, left) else BORROWED
        if tier == GUARANTEED and request.gang is not None and (mates := line.members(gang_id(request), band)):
            tier = GUARANTEED if line.is_guaranteed(next(iter(mates))) else BORROWED
        return tier, band[1], self.scale.level(use, tier)

    def victims(self, tier: int) -> Column:
        """Its preemptible tasks of this tier, as floats. A borrowed one's level is right to about 15 digits."""
        if tier not in self._victims:
            table, count = self.line.table(), len(self._resources)
            chosen = table[:, PREEMPTIBLE] > 0
            chosen &= table[:, IS_GUARANTEED] == (tier == GUARANTEED)
            found = table[chosen, : AMOUNTS + count]
            victims = self._victims[tier] = np.empty((len(found), VICTIM_AMOUNTS + count))
            victims[:, :VICTIM_LEVEL], victims[:, VICTIM_AMOUNTS:] = found[:, ROW : PRIORITY + 1], found[:, AMOUNTS:]
            over = self.line.through()[chosen, :count] - self._row_of(self.line.guarantee, 0)
            shares = over / self._row_of(self._capacity, np.inf)
            victims[:, VICTIM_LEVEL] = shares.max(axis=1, initial=0) / float(self.scale.weight)
        return self._victims[tier]

    def _row_of(self, amounts: Mapping[str, int], missing: float) -> Column:
        return np.array([amounts.get(name, missing) for name in self._resources])
