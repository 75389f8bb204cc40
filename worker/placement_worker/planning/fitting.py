"""Which of the nodes that can take a task it fills best."""

import numpy as np

from placement_worker.cluster.cluster import Cluster
from placement_worker.cluster.columns import Column, Rows
from placement_worker.cluster.node import Node
from placement_worker.cluster.task import Task
from placement_worker.events.model import GPU, Amounts


class Scales:
    """Makes resources comparable: each is measured by the mean node that has it, and weighed by how scarce it is."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        usage = {name: use for name, use in cluster.usage().items() if use[0] and use[1]}
        scarcest = max((used / capacity for used, capacity in usage.values()), default=1.0)
        self._units = {name: cluster.listed[name] / capacity for name, (_, capacity) in usage.items()}
        self._weights = {name: used / capacity / scarcest for name, (used, capacity) in usage.items()}

    def size(self, task: Task) -> float:
        return self._measure(task.request.resources)

    def room(self, node: Node) -> float:
        return self._measure(node.usable)

    def _measure(self, amounts: Amounts) -> float:
        units, weights = self._units, self._weights
        return sum([amount * units[name] * weights[name] for name, amount in amounts if name in units])

    def best_fit(self, task: Task, rows: Column) -> int:
        """The row whose free room is most like the task's needs, so that no resource is stranded without the others."""
        needs = dict(task.request.resources)
        along, length = np.zeros(len(rows)), np.full(len(rows), 1e-12)
        for name, unit in self._units.items():
            scale = unit * self._weights[name]
            free = self.free(name, rows) * scale
            length += free * free
            if name in needs:
                along += free * (needs[name] * scale)
        return int(rows[(along / np.sqrt(length)).argmax()])

    def tightest(self, task: Task, rows: Column) -> int:
        """The row with the least room, in GPUs first. That keeps large gaps whole."""
        cluster = self._cluster
        if GPU in cluster.listed:
            gpus = self.free(GPU, rows)
            rows = rows[gpus == gpus.min()]
        left = np.zeros(len(rows))
        for name, _ in task.request.resources:
            if name in self._units:
                left += cluster.free.amounts[name][rows] * self._units[name]
        return int(rows[left.argmin()])

    def free(self, name: str, rows: Rows) -> Column:
        """For GPUs that is the room on all devices together, which their own column doesn't hold."""
        cluster = self._cluster
        free: Column = cluster.free.amounts[name][rows]
        return cluster.capacity.amounts[GPU][rows] - cluster.gpu_used[rows] if name == GPU else free
