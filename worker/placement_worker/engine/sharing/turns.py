"""The order of turns among all queues. It is a function of the cell's state, so a restore finds the same one."""

from collections.abc import Hashable
from heapq import heappop, heappush
from itertools import count

from sortedcontainers import SortedDict

from placement_worker.cluster.gangs import gang_id
from placement_worker.cluster.task import BACK, Cycle, Position, Task
from placement_worker.engine.scheduling.diagnosis import Diagnoser
from placement_worker.engine.scheduling.prospect import Prospect
from placement_worker.engine.scheduling.search import is_impossible
from placement_worker.engine.sharing.offers import Offers, Shape, Verdict
from placement_worker.engine.state.cell_state import CellState
from placement_worker.engine.state.units import Unit
from placement_worker.events.cache import BoundedCache
from placement_worker.events.model import Amounts, Spec, TaskAdopt
from placement_worker.queues.admission import refusal
from placement_worker.queues.queue import Queue
from placement_worker.queues.tree import QueueTree


class Turns:
    """Files each waiting unit under its queue's offers, and knows which are *due*: to be tried whatever has changed."""

    def __init__(self, state: CellState, tree: QueueTree, diagnoser: Diagnoser) -> None:
        self._state, self._tree, self._diagnoser = state, tree, diagnoser
        self.shape_of: dict[Task, Shape] = {}
        self.reordered: dict[Offers, None] = {}  # their turns have changed; the suspects take them from here
        self._offers: dict[Queue, Offers] = {}
        self._unsettled: dict[Offers, None] = {}
        self._nodes_version = 0
        self._hopes: BoundedCache[tuple[Amounts, Spec], bool] = BoundedCache()

        self._expired: SortedDict[Position, Task] = SortedDict()  # they go first
        self._others: SortedDict[Position, Task] = SortedDict()  # they are no offers, and go last
        self._due: dict[Task, tuple[Position, Shape | SortedDict[Position, Task]]] = {}
        self._heads: list[tuple[Position, int, Offers, Task]] = []  # a heap with each queue's first due unit
        self._head_serial: dict[Offers, int] = {}
        self._headless: dict[Offers, None] = {}
        self._serials = count()

    # Filing

    def file(self, task: Task) -> Unit | None:
        """Give a waiting task the part that it has now. Returns its unit, if it is an offer."""
        request, shape = task.request, self.shape_of.get(task)
        if shape is not None and request.gang is None:
            return shape.unit
        gang = self._state.gangs.waits_in(task)
        unit = gang.needed if gang is not None and gang.needs and task is gang.first else None
        key: Hashable = task
        if isinstance(request, TaskAdopt) or (gang is not None and unit is None and not gang.is_growing):
            self.unfile(task)
            return None
        if unit is None and request.replaces is None and request.task not in self._state.cluster.placed:
            key = request.resources, request.spec, gang_id(request)
        if shape is not None and shape.key == key:
            is_same = key is not task or (unit is shape.unit and shape.position == task.position)
            if is_same:
                return shape.unit
        self.unfile(task)
        queue = self._tree.of(request)
        offers = self._offers.get(queue) or self._offers.setdefault(queue, Offers(queue, self._judge))
        shape = offers.by_key.get(key)
        if shape is None:
            shape = offers.by_key[key] = Shape(key, unit or Unit([task]), offers)
            for name, need in shape.unit.needs:
                self._tree.largest_need[name] = max(self._tree.largest_need[name], need)
        self.shape_of[task] = shape
        if offers.add(shape, task):
            self._unsettled[offers] = None
        return shape.unit

    def unfile(self, task: Task) -> None:
        self.clear_due(task)
        if (shape := self.shape_of.pop(task, None)) is not None:
            offers = shape.offers
            offers.remove(shape, task)
            self._unsettled[offers] = None
            if not offers.by_key:
                del self._offers[offers.queue]

    def set_due(self, task: Task, deadline: int) -> None:
        self.clear_due(task)
        if deadline > self._state.context.now and (shape := self.shape_of.get(task)) is not None:
            shape.offers.set_due(task, shape)
            self._due[task], self._headless[shape.offers] = (task.position, shape), None
        else:
            tasks = self._others if deadline > self._state.context.now else self._expired
            tasks[task.position], self._due[task] = task, (task.position, tasks)

    def clear_due(self, task: Task) -> None:
        if task in self._due:
            position, where = self._due.pop(task)
            if isinstance(where, Shape):
                where.offers.clear_due(position, where)
                self._headless[where.offers] = None
            else:
                del where[position]

    # Order

    def settle(self) -> None:
        """Take in what has changed in the queues and on the nodes. No plan may be open."""
        state, changed_nodes = self._state, self._state.queue.unschedulable.changed_nodes
        changed = [self._offers[queue] for queue in self._tree.take_changed() if queue in self._offers]
        if changed_nodes:
            changed_nodes.clear()
            self._nodes_version, self._hopes = self._nodes_version + 1, BoundedCache()
            changed = list(self._offers.values())
        for offers in changed:
            offers.forget_verdicts()
            self._unsettled[offers] = None
        if not self._unsettled:
            return
        moves, holders = {}, state.cluster.reservations.by_queue
        for offers in self._unsettled:
            if offers.by_key:
                for whole in dict.fromkeys(holders.get(offers.queue.label, {}).values()):
                    if (turn := offers.turn(self.shape_of[whole.holder], whole.holder.position)) != whole.position:
                        moves[whole] = turn
        self.reordered |= self._unsettled
        self._headless |= self._unsettled
        self._unsettled = {}
        if moves:
            state.reservations.move(moves)

    def cycle(self, task: Task, now: int) -> Cycle:
        """A member that is no offer sees the cell as its gang's offer does, if there is one."""
        gang = self._state.gangs.waits_in(task)
        task = gang.first if gang is not None and gang.needs else task
        if (shape := self.shape_of.get(task)) is None:
            return Cycle(now, BACK)
        offers = shape.offers
        return Cycle(
            now, offers.turn(shape, task.position), offers.verdict(shape)[0], now >= self._state.reclaims_at(task)
        )

    def first_expired(self) -> Task | None:
        return self._expired.peekitem(0)[1] if self._expired else None

    def first_other(self) -> Task | None:
        return self._others.peekitem(0)[1] if self._others else None

    def first_due(self) -> tuple[Position, Task | None]:
        """The offer that is due with the best turn."""
        heads, serial_of = self._heads, self._head_serial
        for offers in self._headless:
            serial_of.pop(offers, None)
            if (head := offers.first_due()) is not None:
                serial_of[offers] = serial = next(self._serials)
                heappush(heads, (head[0], serial, offers, head[1]))
        self._headless.clear()
        if len(heads) > 2 * len(serial_of) + 64:
            heads[:] = sorted(head for head in heads if serial_of.get(head[2]) == head[1])
        while heads and serial_of.get(heads[0][2]) != heads[0][1]:
            heappop(heads)
        return (heads[0][0], heads[0][3]) if heads else (BACK, None)

    def _judge(self, shape: Shape) -> Verdict:
        unit = shape.unit
        request = unit.first.request
        gone = unit.replaced(self._state.cluster.placed) if unit.replacers and shape.key is unit.first else ()
        refused = refusal(self._tree, request, unit.needs, gone)
        rank = shape.offers.queue.rank_if_placed(request, unit.needs, gone)
        if refused is None and (shape.fits_empty_cell is None or shape.fits_empty_cell[0] != self._nodes_version):
            shape.fits_empty_cell = self._nodes_version, self._fits_empty_cell(unit)
        return rank, refused, refused is None and shape.fits_empty_cell is not None and shape.fits_empty_cell[1]

    def _fits_empty_cell(self, unit: Unit) -> bool:
        cycle, request = Cycle(self._state.context.now, BACK), unit.first.request
        if (gang := self._state.gangs.of(request)) is not None and unit is gang.unit:
            prospect = Prospect(self._state, unit, cycle)
            return not is_impossible(prospect, prospect.empty)
        key = request.resources, request.spec
        fits = self._hopes.get(key)
        return self._hopes.keep(key, self._diagnoser.could_ever_fit(unit.first, cycle), 256) if fits is None else fits
