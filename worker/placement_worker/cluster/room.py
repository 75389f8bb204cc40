"""What is free on one node, as a copy: tasks can be taken away and needs set aside without touching the node."""

from collections.abc import Iterable, Sequence

from placement_worker.cluster import gpus
from placement_worker.cluster.node import Node, gpu_need
from placement_worker.cluster.ports import in_ranges
from placement_worker.cluster.task import Task
from placement_worker.events.model import GPU, UNIT, TaskRequest


class Room:
    __slots__ = ("_held", "_node", "devices", "free", "pools", "ports")

    def __init__(self, node: Node, gone: Iterable[Task] = ()) -> None:
        self._node, self._held = node, node.book.held
        self.free = node.free.copy()
        self.pools = {name: node.pool_free[name] for name in node.pool} if node.pool else {}
        self.devices = node.gpu_free.copy()
        self.ports = node.book.free
        for task in gone:
            self.vacate(task)

    @classmethod
    def empty(cls, node: Node) -> "Room":
        room = cls(node)
        room.free, room.pools, room.devices = node.capacity.copy(), node.pool.copy(), node.empty_gpus
        room.ports, room._held = node.book.size, {}
        return room

    def as_row(self) -> tuple[dict[str, int], dict[str, int], int]:
        """What `ResourceColumns.write` takes."""
        self.free[GPU] = gpus.largest_fit(self.devices) if self.devices else 0
        return self.free, self.pools, self.ports

    def vacate(self, task: Task) -> None:
        for name, amount in task.request.resources:
            if name == GPU:
                for device in task.gpus:
                    if device < len(self.devices):
                        self.devices[device] += min(amount, UNIT)
            elif name not in task.pooled:
                self.free[name] = self.free.get(name, 0) + amount
            elif name in self.pools:
                self.pools[name] += amount
        if ports := task.held_ports:
            held = self._held = self._held.copy()
            for port in ports:
                held[port] -= 1
                if not held[port]:
                    del held[port]
                    self.ports += in_ranges(self._node.ports, port)

    def holds(self, requests: Sequence[TaskRequest]) -> bool:
        """Whether they all fit together. Their order doesn't matter."""
        free, pools = self.free.copy(), self.pools.copy()
        if not self._subtract(requests, free, pools):
            return False
        devices = self.devices.copy()
        for need in _gpu_needs(requests):
            if need > gpus.largest_fit(devices):
                return False
            for device in gpus.tightest(devices, need):
                devices[device] -= min(need, UNIT)
        static = [port for request in requests for port in request.spec.static_ports]
        if len(set(static) - self._held.keys()) < len(static):
            return False
        return self._ports_needed(requests) <= self.ports

    def set_aside(self, requests: Sequence[TaskRequest]) -> None:
        """Keep room for requests that don't fit yet. They wait for the GPUs that are nearest to being free."""
        self._subtract(requests, self.free, self.pools)
        self.ports -= self._ports_needed(requests)
        for need in filter(None, map(gpu_need, requests)):
            for device in gpus.emptiest(self.devices, need):
                self.devices[device] = max(0, self.devices[device] - need)

    def set_aside_later(self, requests: Sequence[TaskRequest], later: "Room") -> None:
        """Keep only what the requests will need of this room, given that they start in the later one."""
        later._subtract(requests, later.free, later.pools)
        self.ports = min(self.ports, later.ports - later._ports_needed(requests))
        for now, then in ((self.free, later.free), (self.pools, later.pools)):
            for name, amount in then.items():
                now[name] = min(now.get(name, 0), amount)
        devices = later.devices
        for need in _gpu_needs(requests):
            share = min(need, UNIT)
            # The busiest devices go to the requests, so that those that are idle now can be used.
            order = sorted(range(len(devices)), key=lambda at: (devices[at] < share, devices[at], self.devices[at]))
            for device in order[: max(1, need // UNIT)]:
                devices[device] = max(0, devices[device] - share)
        self.devices = list(map(min, self.devices, devices))

    def _subtract(self, requests: Sequence[TaskRequest], free: dict[str, int], pools: dict[str, int]) -> bool:
        """False if that overdraws something. GPUs are left to the caller."""
        enough = True
        for request in requests:
            for name, amount in request.resources:
                if name != GPU:
                    source = pools if request.spec.revocable and name in pools else free
                    left = source[name] = source.get(name, 0) - amount
                    enough = enough and left >= 0
        return enough

    def _ports_needed(self, requests: Sequence[TaskRequest]) -> int:
        """Of the node's ranges."""
        count = 0
        for request in requests:
            count += request.spec.ports
            for port in request.spec.static_ports:
                count += port not in self._held and in_ranges(self._node.ports, port)
        return count


def _gpu_needs(requests: Sequence[TaskRequest]) -> list[int]:
    return sorted(filter(None, map(gpu_need, requests)), reverse=True)
