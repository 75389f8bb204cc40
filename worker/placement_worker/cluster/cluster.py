"""The nodes of one cell and the tasks placed on them.

Whatever is worked out from the columns can be cached, and is kept right in one of two ways. A change to one
node's room or state appends its row to `journal`, and caches repair those rows. Anything larger (a node joins or
leaves, an attribute in use changes) calls `invalidate`, which empties every cache.
"""

from array import array
from bisect import bisect_left
from collections.abc import Hashable
from typing import Any

import numpy as np

from placement_worker.cluster import gpus
from placement_worker.cluster.attributes import MISSING, Attributes, Coded
from placement_worker.cluster.claims import Claim, Claims
from placement_worker.cluster.columns import FLOOR, Column, Room, grown
from placement_worker.cluster.domains import Domains, Jobs
from placement_worker.cluster.node import TAINTS, Node, usage_terms
from placement_worker.cluster.ports import PortIndex
from placement_worker.cluster.spare import Spare
from placement_worker.cluster.states import States
from placement_worker.cluster.task import Task
from placement_worker.events.model import GPU, UNIT

_BLOCK_BITS = 8
TASK_COUNT_BITS = 21
_MAX_USAGE = 2**41  # 2,000 times overfilled; with the task count it fills 62 bits
_HALF = 0.50001  # a little over, so that float error can't round two equal halves apart

_FIRST_LENGTH = 8
_MAX_JOURNAL = 65536
_MAX_ATTRIBUTE_COLUMNS = 160
_MAX_CACHED_CELLS = 4_000_000
_SMALLEST_CACHED = 1000  # what any cached object is taken to weigh, in cells of a column


class Cluster:
    def __init__(self, weights: tuple[tuple[str, float], ...]) -> None:
        self.nodes: dict[str, Node] = {}
        self.placed: dict[str, Task] = {}
        self.at_row: list[Node | None] = []  # a node keeps its row for life
        self.journal: list[int] = []
        self.length = _FIRST_LENGTH
        self.open: Column = np.zeros(self.length, np.bool_)
        self.up: Column = np.zeros(self.length, np.bool_)
        self.gpu_used: Column = np.zeros(self.length, np.int64)
        self.has_pool: Column = np.zeros(self.length, np.bool_)
        self.load: Column = np.zeros(self.length, np.int64)  # usage, then the number of tasks
        self.vacancy: Column = np.zeros(self.length, np.int64)  # usage, negated
        self.size = Room(self.length)
        self.free = Room(self.length)
        self.claims = Claims(self.length, self.journal)
        self.spare = Spare(self.length)
        self.ports = PortIndex()
        self.attributes = Attributes()
        self.jobs = Jobs()
        self.listed: dict[str, int] = {}  # resource names, with how many nodes list each

        self._weights = weights
        self._load_cells, self._vacancy_cells = self.load.data, self.vacancy.data
        self._states: States | None = None
        self._unused_rows: list[int] = []
        self._sorted_ids: list[str] = []
        self._sorted_rows = array("q")
        self._derived: dict[Hashable, Any] = {}
        self._caches: list[dict[Any, Any]] = [self._derived, self.jobs.tallies]
        self._cached_cells = 0

    # Caches

    def new_cache(self) -> dict[Any, Any]:
        """A dictionary that `invalidate` empties. Whoever adds to it must call `charge`."""
        self._caches.append({})
        return self._caches[-1]

    def invalidate(self) -> None:
        if self._cached_cells or self._derived:
            for cache in self._caches:
                cache.clear()
            self.ports.forget_columns()
            self.claims.ports.forget_columns()
        if self._states is not None:
            self._states.before_journal_is_cleared()
        self.journal.clear()
        self._cached_cells = 0

    def charge(self, columns: int) -> None:
        """Count a cached object, which holds so many columns, towards the bound on caches."""
        self._cached_cells += _SMALLEST_CACHED + columns * self.length

    def trim(self) -> None:
        """Empty the caches if they are too large. Nothing taken from them may be in use."""
        if len(self.attributes.columns) > _MAX_ATTRIBUTE_COLUMNS:
            self.attributes.columns.clear()
            self.invalidate()
        elif self._cached_cells > _MAX_CACHED_CELLS or len(self.journal) > _MAX_JOURNAL:
            self.invalidate()

    # Views of the nodes

    @property
    def every(self) -> slice:
        """All rows that are or were in use. Unused ones are not `open`."""
        return slice(len(self.at_row))

    def node_at(self, row: int) -> Node:
        node = self.at_row[row]
        assert node is not None
        return node

    def usage(self) -> dict[str, tuple[int, int]]:
        """What is used of each resource, and the capacity, over the nodes that are up. Exact below 2**53."""
        up = self.up[self.every]
        totals = {}
        for name in sorted(self.listed):
            capacity = self.size.amounts[name][self.every][up]
            used = self.gpu_used[self.every][up] if name == GPU else capacity - self.free.amounts[name][self.every][up]
            totals[name] = int(used.sum(dtype=float)), int(capacity.sum(dtype=float))
        return totals

    def whole(self) -> Domains:
        """All nodes as one domain, so its `rows` are in id order."""
        domains: Domains | None = self._derived.get(())
        if domains is None:
            by_id = np.array(self._sorted_rows, np.intp)
            domains = self._derived[()] = Domains(np.zeros(self.length, np.intp), 1, by_id)
        return domains

    def blocks(self) -> Domains:
        """The nodes in id order, cut into domains of equal size."""
        domains: Domains | None = self._derived.get(_BLOCK_BITS)
        if domains is None:
            domains = self._derived[_BLOCK_BITS] = self.whole().divided(self.whole().positions >> _BLOCK_BITS)
        return domains

    def states(self) -> States:
        if self._states is None:
            self._states = States(self.at_row, self.journal)
        self._states.refresh(self.length)
        return self._states

    def attribute(self, name: str) -> Coded:
        return self.attributes.column(name, self.length)

    def domains(self, name: str) -> Domains:
        """One domain for each value of the attribute. Nodes without it are in domain `MISSING`."""
        domains: Domains | None = self._derived.get(name)
        if domains is None:
            coded = self.attribute(name)
            domains = self._derived[name] = Domains(coded.codes, len(coded.values), self.whole().rows)
            self.charge(2)
        return domains

    def nested_domains(self, names: tuple[str, ...]) -> Domains:
        """One domain for each combination of values. A missing attribute counts as an empty one."""
        domains: Domains | None = self._derived.get(names) if names else self.whole()
        if domains is None:
            coded = self.attribute(names[-1])
            codes = np.where(coded.codes == coded.code_of.get("", MISSING), MISSING, coded.codes)
            domains = self._derived[names] = self.nested_domains(names[:-1]).divided(codes)
            self.charge(3)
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
        index = bisect_left(self._sorted_ids, node.id)
        self._sorted_ids.insert(index, node.id)
        self._sorted_rows.insert(index, node.row)
        self.node_changed(node, {})
        self.invalidate()

    def node_changed(self, node: Node, attributes_before: dict[str, Hashable]) -> None:
        """Take over a change to the node's fields."""
        capacity_before, listed_before = node.capacity, node.capacity | node.pool
        node.recompute()
        self._relist(listed_before, node.capacity | node.pool)
        attributes = node.attributes()
        column_changed = self.attributes.change(node.row, attributes_before, attributes)
        if column_changed or attributes.get(TAINTS) != attributes_before.get(TAINTS):
            self.invalidate()
        if self._states is not None and node.capacity != capacity_before and GPU in node.capacity | capacity_before:
            self.invalidate()  # under `defrag`, what one node's GPUs are worth depends on those of the others
        self.size.write(node.row, node.capacity, node.pool, node.book.size)
        self.free.write(node.row, *node.room_left())
        self.has_pool[node.row] = bool(node.pool)
        self.refresh_state(node)
        node.usage_terms = usage_terms(node.resources, self._weights)
        self._room_changed(node)

    def refresh_state(self, node: Node) -> None:
        self.open[node.row] = node.state == "ready" and not node.crowded
        self.up[node.row] = node.state != "down"
        self.journal.append(node.row)

    def remove_node(self, node: Node) -> None:
        """The node must have neither tasks nor a claim."""
        self.attributes.change(node.row, node.attributes(), {})
        self._relist(node.capacity | node.pool, {})
        self.open[node.row] = self.up[node.row] = False
        index = bisect_left(self._sorted_ids, node.id)
        del self._sorted_ids[index], self._sorted_rows[index], self.nodes[node.id]
        self.at_row[node.row] = None
        self._unused_rows.append(node.row)
        self.invalidate()

    def set_weights(self, weights: tuple[tuple[str, float], ...]) -> None:
        if weights != self._weights:
            self._weights = weights
            for node in self.nodes.values():
                node.usage_terms = usage_terms(node.resources, weights)
                self._room_changed(node)
            self.invalidate()

    def claim(self, row: int, claim: Claim) -> None:
        if not self.claims.by_row:
            self.invalidate()  # shapes leave the check out while nothing is reserved
        self.claims.add(row, claim)
        self._room_changed(self.node_at(row))

    def _relist(self, before: dict[str, int], after: dict[str, int]) -> None:
        rooms = (self.size, self.free, self.claims.left)
        for name in after:
            if name not in self.listed:
                self.listed[name] = 0
                for room in rooms:
                    room.add_resource(name)
                self._note_unlisted_use(name)
                self.invalidate()
            self.listed[name] += 1
        for name in before:
            self.listed[name] -= 1
            if not self.listed[name]:
                del self.listed[name]
                self.spare.forget()
                for room in rooms:
                    room.drop_resource(name)
                self.invalidate()

    def _note_unlisted_use(self, name: str) -> None:
        """Adopted tasks, or a shrunk node's, may hold a resource from before any node listed it."""
        if self.placed:
            for node in self.nodes.values():
                if name in node.free and name != GPU:
                    self.free.cells[name][node.row] = max(node.free[name], FLOOR)

    def _grow(self) -> None:
        self.length *= 2
        self.open, self.has_pool = grown(self.open, self.length), grown(self.has_pool, self.length)
        self.up, self.gpu_used = grown(self.up, self.length), grown(self.gpu_used, self.length)
        self.load, self.vacancy = grown(self.load, self.length), grown(self.vacancy, self.length)
        self._load_cells, self._vacancy_cells = self.load.data, self.vacancy.data
        for part in (self.size, self.free, self.claims, self.spare):
            part.grow(self.length)
        self.attributes.columns.clear()

    # Tasks

    def book(self, task: Task, sign: int) -> None:
        """Put a task on its node (1) or take it off (-1). Its row, GPUs, ports and pools are already chosen."""
        request, row = task.request, task.row
        spec = request.spec
        node = self.at_row[row]
        assert node is not None
        if sign > 0:
            self.placed[request.task] = node.tasks[request.task] = task
        else:
            del self.placed[request.task], node.tasks[request.task]

        free, cells = node.free, self.free.cells
        for name, amount in self._book_pool(task, node, sign) if task.pooled else request.resources:
            left = free[name] = free.get(name, 0) - amount if sign > 0 else free.get(name, 0) + amount
            if left > 0 and name != GPU:
                cells[name][row] = left
            else:
                self._note_left(task, node, name, sign * amount)
        if task.ports or spec.static_ports:
            changed = [port for port in (*spec.static_ports, *task.ports) if node.book.book(port, sign)]
            self.ports.book(row, changed, sign)
            self.free.ports[row] = node.book.free
        if request.job is not None:
            self.jobs.book(request.job, spec.group, row, sign)
        if spec.preemptible:
            self.spare.book(row, spec.priority, sign)
        self._room_changed(node)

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
            self.free.cells[name][node.row] = max(left, FLOOR)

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
        self._load_cells[row] = (usage << TASK_COUNT_BITS) + len(node.tasks)
        self._vacancy_cells[row] = -usage
        if row in self.claims.by_row:
            self.claims.left.write(row, *node.room_left(self.claims.by_row[row].requests))
        self.journal.append(row)
