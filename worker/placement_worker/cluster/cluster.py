"""The nodes of one cell and the tasks placed on them.

Whatever is worked out from the columns can be cached. Any change to a node goes into the change log, and caches repair
that row. If a node joins or leaves, or an attribute in use changes, `caches` is emptied too. What takes long to build
outlasts that, in `node_caches` and `tally_caches`.
"""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from placement_worker.cluster import gpus
from placement_worker.cluster.attributes import Attributes
from placement_worker.cluster.caches import Cache, Caches, Size
from placement_worker.cluster.change_log import ChangeLog
from placement_worker.cluster.cohorts import Cohorts
from placement_worker.cluster.columns import FLOOR, NO_ROW, Column, ResourceColumns, Rows, grown
from placement_worker.cluster.divisions import Divisions, Some
from placement_worker.cluster.gangs import PlacedGangs
from placement_worker.cluster.gpu_states import GpuStates
from placement_worker.cluster.node import TAINTS, Node, usage_terms
from placement_worker.cluster.ports import PortIndex
from placement_worker.cluster.preemptible import PreemptibleIndex
from placement_worker.cluster.promises import Promises
from placement_worker.cluster.reservations import NodeReservation, ReservedNodes
from placement_worker.cluster.room import Room
from placement_worker.cluster.shuns import Shuns, ShunsOf
from placement_worker.cluster.tallies import Jobs
from placement_worker.cluster.task import Position, Task
from placement_worker.cluster.tuning import Tuning
from placement_worker.events.model import GPU, UNIT
from placement_worker.events.queues import ANY_QUEUE

TASK_COUNT_BITS = 21
_MAX_USAGE = 2**41  # 2,000 times overfilled; with the task count it fills 62 bits
_HALF = 0.50001  # a little over, so that float error can't round two equal halves apart

_FIRST_LENGTH = 8


class Cluster:
    def __init__(self, weights: tuple[tuple[str, float], ...], tuning: Tuning, shuns_of: ShunsOf) -> None:
        self.tuning = tuning
        self.nodes: dict[str, Node] = {}
        self.placed: dict[str, Task] = {}
        self.at_row: list[Node | None] = []  # a node keeps its row for life
        self.length = _FIRST_LENGTH
        self.log = ChangeLog()
        self.node_changes = 0  # it rises with every change to a node's own fields or state
        self.caches = Caches(Size(self.length, tuning.short_column))
        self.tally_caches = Caches(Size(self.length, tuning.short_column), self.caches)
        self.node_caches = Caches(Size(self.length, tuning.short_column), self.tally_caches)
        self.schedulable: Column = np.zeros(self.length, np.bool_)
        self.up: Column = np.zeros(self.length, np.bool_)
        self.gpu_used: Column = np.zeros(self.length, np.int64)
        self.has_pool: Column = np.zeros(self.length, np.bool_)
        self.load: Column = np.zeros(self.length, np.int64)  # usage, then the number of tasks
        self.vacancy: Column = np.zeros(self.length, np.int64)  # usage, negated
        self.capacity = ResourceColumns(self.length)
        self.free = ResourceColumns(self.length)
        self.reservations = ReservedNodes(self.length, self.log, self.caches)
        self.gangs = PlacedGangs()
        self.preemptible = PreemptibleIndex(self.length, self.gangs)
        self.promises = Promises()
        self.ports = PortIndex(self.caches)
        self.attributes = Attributes(tuning.table_bytes)
        self.jobs = Jobs(self.tally_caches)
        self.shuns = Shuns(self.caches, self.tally_caches, shuns_of)
        self.listed: dict[str, int] = {}  # resource names, with how many nodes list each

        self._weights = weights
        self._reserved = self.reservations.by_row
        self._load_at, self._vacancy_at = self.load.data, self.vacancy.data
        self._gpu_states: GpuStates | None = None
        self._cohorts: Cohorts | None = None
        self._unused_rows: list[int] = []
        self._all_caches = self.node_caches, self.tally_caches, self.caches
        self._divisions = divisions = Divisions(self.attributes, self.node_caches, self.caches, tuning.block_bits)
        self.by_id, self.attribute, self.whole = divisions.by_id, divisions.attribute, divisions.whole
        self.domains, self.nested_domains, self.blocks = divisions.by_value, divisions.nested, divisions.blocks
        self.by_state: Cache[Hashable, Any] = self.caches.new()
        """For what is worked out from `schedulable`. While it holds anything, a change to that empties `caches`."""

    def trim(self) -> None:
        """Keep the caches and the change log within their bounds. Nothing taken from a cache may be in use."""
        tuning = self.tuning
        if len(self.attributes.columns) > tuning.attribute_columns:
            self.attributes.columns.clear()
            self.node_caches.clear()
        for caches in self._all_caches:
            if (size := caches.size.entries) > tuning.cache_size and size > self._cache_size():
                caches.clear()
        if self.shuns.rows:
            self.shuns.sweep()
        if len(self.log.rows) > tuning.change_log_length:
            self.log.trim(tuning.change_log_length)

    def _cache_size(self) -> int:
        return self.tuning.cache_size * min(5, 1 + len(self.placed) // self.tuning.tasks_a_cache)

    # Views of the nodes

    @property
    def every(self) -> slice:
        """All rows that are or were in use. Unused ones are not `schedulable`."""
        return slice(len(self.at_row))

    def node_at(self, row: int) -> Node:
        node = self.at_row[row]
        assert node is not None
        return node

    def task_counts(self, rows: Rows) -> Any:
        return self.load[rows] & (1 << TASK_COUNT_BITS) - 1

    def usage(self) -> dict[str, tuple[int, int]]:
        """What is used of each resource, and the capacity, over the nodes that are up. Exact below 2**53."""
        up = self.up[self.every]
        totals = {}
        for name in sorted(self.listed):
            capacity = self.capacity.amounts[name][self.every][up]
            used = self.gpu_used[self.every][up] if name == GPU else capacity - self.free.amounts[name][self.every][up]
            totals[name] = int(used.sum(dtype=float)), int(capacity.sum(dtype=float))
        return totals

    def gpu_states(self) -> GpuStates:
        if self._gpu_states is None:
            self._gpu_states = GpuStates(self.at_row, self.log)
        self._gpu_states.refresh(self.length)
        return self._gpu_states

    def cohorts(self) -> Cohorts:
        if self._cohorts is None:
            self._cohorts = Cohorts(self.tally_caches, self.placed.values())
        return self._cohorts

    def some_domains(self, key: Hashable, name: str, kept: Column) -> Some:
        """The attribute's domains with only these rows. Under one key they stay one object, so its tallies last."""
        domains = self._divisions.some(key, name, kept)
        for row, code in domains.outdated(kept):
            self._count_tasks(row, -1)
            domains.move(row, code)
            self._count_tasks(row, 1)
        return domains

    # Nodes

    def add_node(self, node: Node) -> None:
        if self._unused_rows:
            node.row = self._unused_rows.pop()
            self.at_row[node.row] = node
        else:
            node.row = len(self.at_row)
            self.at_row.append(node)
            if node.row == self.length:
                self._grow()
        self.nodes[node.id] = node
        self.by_id.add(node.id, node.row)
        self.node_changed(node, {})

    def node_changed(self, node: Node, attributes_before: dict[str, Hashable]) -> None:
        """Take over a change to the node's fields."""
        capacity_before, pool_before = node.capacity, node.pool
        node.recompute()
        if node.capacity is not capacity_before or node.pool is not pool_before:
            self._relist(capacity_before | pool_before, node.capacity | node.pool)
        attributes = node.attributes()
        if not attributes_before or self.attributes.differ_in_columns(attributes_before, attributes):
            self._move(node, attributes_before, attributes)
        else:
            self.attributes.change(node.row, attributes_before, attributes)
        if attributes.get(TAINTS) != attributes_before.get(TAINTS):
            self.caches.clear()
        if self._gpu_states and node.capacity != capacity_before and GPU in node.capacity | capacity_before:
            self.caches.clear()  # under `defrag`, what one node's GPUs are worth depends on those of the others
        self.capacity.write(node.row, node.capacity, node.pool, node.book.size)
        room = (
            Room(node).as_row() if node.gpu_free or GPU in node.free or node.pool else (node.free, {}, node.book.free)
        )
        self.free.write(node.row, *room)
        self.has_pool[node.row] = bool(node.pool)
        self.refresh_state(node)
        node.usage_terms = usage_terms(node.usable, self._weights)
        self._room_changed(node)

    def _move(self, node: Node, before: dict[str, Hashable], after: dict[str, Hashable]) -> None:
        """Put the node, and the counts of its tasks, in the domains of these attributes."""
        if node.tasks:
            self._count_tasks(node.row, -1)
        if self.attributes.change(node.row, before, after):
            self.node_caches.clear()
        self._divisions.follow(node.row)
        if node.tasks:
            self._count_tasks(node.row, 1)
        self.caches.clear()

    def _count_tasks(self, row: int, sign: int) -> None:
        """Take a node's tasks out of all tallies (-1) before its domains change, and put them back (1) afterwards."""
        if (node := self.at_row[row]) is not None:
            for task in node.tasks.values():
                self._count(task, sign)

    def refresh_state(self, node: Node) -> None:
        schedulable = node.state == "ready" and node.health == "alive" and not node.crowded
        if self.by_state and schedulable != self.schedulable[node.row]:
            self.caches.clear()
        self.schedulable[node.row], self.up[node.row] = schedulable, not node.is_down
        self.node_changes += 1
        self.log.record(node.row)

    def remove_node(self, node: Node) -> None:
        """The node must have neither tasks nor a reservation."""
        self._move(node, node.attributes(), {})
        self._relist(node.capacity | node.pool, {})
        self.schedulable[node.row] = self.up[node.row] = False
        self.by_id.remove(node.id)
        del self.nodes[node.id]
        self.at_row[node.row] = None
        self._unused_rows.append(node.row)
        self.log.record(node.row)

    def set_weights(self, weights: tuple[tuple[str, float], ...]) -> None:
        if weights != self._weights:
            self._weights = weights
            for node in self.nodes.values():
                node.usage_terms = usage_terms(node.usable, weights)
                self._room_changed(node)
            self.caches.clear()

    # Reservations

    def may_reserve(self, position: Position) -> bool:
        return self.reservations.allow_another(position, len(self.nodes))

    def reserve(self, row: int, part: NodeReservation) -> None:
        if not self.reservations.by_row:
            self.caches.clear()  # scheduling classes leave the filter out while nothing is reserved
        self.reservations.add(row, part)
        self.write_room_beside(row)

    def gone_by(self, node: Node, time: int, reach: int, queue: str | None = ANY_QUEUE) -> list[Task]:
        """The node's tasks that will have ended by then, and the queue's below this priority that can be preempted."""
        standing = self.gangs.standing
        return [
            task
            for task in node.tasks.values()
            if task.ends_at <= time or (standing(task) < reach and queue in (ANY_QUEUE, task.request.queue))
        ]

    def room_beside(self, row: int) -> Room:
        """What a task may use of a reserved node, if the reservation binds it."""
        node, part = self.node_at(row), self._reserved[row]
        room, whole = Room(node), part.whole
        if whole.start is None:
            room.set_aside(part.requests)
        else:
            room.set_aside_later(part.requests, Room(node, self.gone_by(node, whole.start, whole.reach, whole.queue)))
        return room

    def write_room_beside(self, row: int) -> None:
        self.reservations.left.write(row, *self.room_beside(row).as_row())

    # Columns

    def _relist(self, before: dict[str, int], after: dict[str, int]) -> None:
        rooms = (self.capacity, self.free, self.reservations.left)
        for name in after:
            if name not in self.listed:
                self.listed[name] = 0
                for room in rooms:
                    room.add_resource(name)
                self._note_unlisted_use(name)
                self.node_caches.clear()
            self.listed[name] += 1
        for name in before:
            self.listed[name] -= 1
            if not self.listed[name]:
                del self.listed[name]
                self.preemptible.forget()
                for room in rooms:
                    room.drop_resource(name)
                self.node_caches.clear()

    def _note_unlisted_use(self, name: str) -> None:
        """Adopted tasks, or a shrunk node's, may hold a resource from before any node listed it."""
        if self.placed:
            for node in self.nodes.values():
                if name in node.free and name != GPU:
                    self.free.views[name][node.row] = max(node.free[name], FLOOR)

    def _grow(self) -> None:
        self.length *= 2
        for caches in self._all_caches:
            caches.size.column_length = self.length
        self.schedulable, self.has_pool = grown(self.schedulable, self.length), grown(self.has_pool, self.length)
        self.up, self.gpu_used = grown(self.up, self.length), grown(self.gpu_used, self.length)
        self.load, self.vacancy = grown(self.load, self.length), grown(self.vacancy, self.length)
        self._load_at, self._vacancy_at = self.load.data, self.vacancy.data
        for part in (self.capacity, self.free, self.reservations, self.preemptible):
            part.grow(self.length)
        self.attributes.columns.clear()
        self.node_caches.clear()

    # Tasks

    def book(self, task: Task, sign: int, room_only: bool = False) -> None:
        """Put a task on its node (1) or take it off (-1). Its row, GPUs, ports and pools are already chosen.

        With `room_only` it holds its resources and ports, but is not placed, and no rule counts it.
        """
        request, row = task.request, task.row
        spec = request.spec
        node = self.at_row[row]
        assert node is not None
        free, views = node.free, self.free.views
        for name, amount in self._book_pool(task, node, sign) if task.pooled else request.resources:
            left = free[name] = free.get(name, 0) - amount if sign > 0 else free.get(name, 0) + amount
            if left > 0 and name != GPU:
                views[name][row] = left
            else:
                self._note_left(task, node, name, sign * amount)
        if task.ports or spec.static_ports:
            changed = [port for port in (*spec.static_ports, *task.ports) if node.book.book(port, sign)]
            self.ports.book(row, changed, sign)
            self.free.ports[row] = node.book.free
        if room_only:
            self._room_changed(node)
            return

        if sign > 0:
            self.placed[request.task] = node.tasks[request.task] = task
        else:
            del self.placed[request.task], node.tasks[request.task]
        self._count(task, sign)
        if spec.preemptible:
            self.preemptible.book(row, request.job, spec.priority, sign)
        if request.gang is not None:
            for mate in self.gangs.book(task, sign):
                self._room_changed(self.node_at(mate.row))
        self._room_changed(node)

    def book_run(self, tasks: Sequence[Task], rows: Iterator[int]) -> int:
        """Put each task on the next row, up to a `NO_ROW`, and return how many.

        They fit there, have one job and spec, and are in no gang. They need no GPUs, ports or pools, and shun nobody.
        """
        job, spec = tasks[0].request.job, tasks[0].request.spec
        nodes, views, placed, count_job = self.at_row, self.free.views, self.placed, self.jobs.book
        for count, task in enumerate(tasks):
            if (row := next(rows)) == NO_ROW:
                return count
            task.row, request = row, task.request
            node = nodes[row]
            assert node is not None
            free = node.free
            for name, amount in request.resources:
                views[name][row] = free[name] = free[name] - amount
            placed[request.task] = node.tasks[request.task] = task
            if job is not None:
                count_job(job, spec.group, row, 1)
            if self._cohorts is not None:
                self._cohorts.book(task, 1)
            if spec.preemptible:
                self.preemptible.book(row, job, spec.priority, 1)
            self._room_changed(node)
        return len(tasks)

    def _count(self, task: Task, sign: int) -> None:
        request, spec = task.request, task.request.spec
        if request.job is not None:
            self.jobs.book(request.job, spec.group, task.row, sign)
        if self._cohorts is not None:
            self._cohorts.book(task, sign)
        if spec.rules and (shuns := self.shuns.of(spec)):
            self.shuns.book(shuns, task.row, sign)

    @contextmanager
    def trial(self) -> Iterator[None]:
        """For bookings that the block undoes itself. Caches don't hear of them, and must not be read inside it."""
        changed, self.gangs.changed = self.gangs.changed, set()
        try:
            with self.log.unrecorded():
                yield
        finally:
            self.gangs.changed = changed

    def note_changed_gangs(self) -> None:
        """What a victim costs depends on its gang, so a change to the gang is a change to each member's node."""
        for key in self.gangs.changed:
            rows = {task.row for task in self.gangs.by_id[key].members}
            self.preemptible.stale |= rows
            self.log.rows += rows
        self.gangs.changed.clear()

    def _note_left(self, task: Task, node: Node, name: str, taken: int) -> None:
        """The rarer cases: GPUs, and a resource that is used up, overdrawn or not listed."""
        left = node.free[name]
        if not left and name not in node.capacity:
            del node.free[name]
        if name == GPU:
            node.book_gpus(task.gpus, max(-UNIT, min(taken, UNIT)))
            self.gpu_used[node.row] += taken
            left = gpus.largest_fit(node.gpu_free)
        if name in self.listed:
            self.free.views[name][node.row] = max(left, FLOOR)

    def _book_pool(self, task: Task, node: Node, sign: int) -> list[tuple[str, int]]:
        """Book what comes from the revocable pool, and return the rest."""
        for name, amount in task.request.resources:
            if name in task.pooled:
                left = node.pool_free[name] = node.pool_free.get(name, 0) - sign * amount
                if name in node.pool:
                    self.free.pools[name][node.row] = max(left, FLOOR)
        return [item for item in task.request.resources if item[0] not in task.pooled]

    def _room_changed(self, node: Node) -> None:
        row, free = node.row, node.free
        share = _HALF
        for name, capacity, scale in node.usage_terms:
            share += (capacity - free[name]) * scale
        usage = int(share) if share < _MAX_USAGE else _MAX_USAGE
        self._load_at[row] = (usage << TASK_COUNT_BITS) + len(node.tasks)
        self._vacancy_at[row] = -usage
        if row in self._reserved:
            self._reserved[row].whole.stale.add(row)
            self.write_room_beside(row)
        self.log.rows.append(row)
