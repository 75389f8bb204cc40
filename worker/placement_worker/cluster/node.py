"""One node: what it offers, and exactly what is left of that."""

from collections.abc import Hashable, Iterable
from functools import lru_cache

from placement_worker.cluster import gpus
from placement_worker.cluster.columns import NO_ROW
from placement_worker.cluster.ports import PortBook, in_ranges
from placement_worker.cluster.task import Task
from placement_worker.events.model import GPU, UNIT, Amounts, NodeState, PortRanges, TaskRequest

FIELDS = ("state", "hostname", "region", "zone", "labels", "resources", "revocable", "ports", "taints")
USAGE_SCALE = 10**9

# Two fields are indexed like attributes, so that rules test each of their distinct values once.
TAINTS = "taints"
PORT_RANGES = "ports"


class Node:
    __slots__ = (
        *FIELDS,
        *("book", "capacity", "crowded", "free", "gpu_free", "gpu_used", "host", "id", "pool", "pool_free"),
        *("row", "tasks", "up_since", "usage_terms", "versions"),
    )

    def __init__(self, node_id: str) -> None:
        self.id = node_id
        self.row = NO_ROW
        self.state: NodeState = "ready"
        self.hostname: str | None = None
        self.region: str | None = None
        self.zone: str | None = None
        self.labels: dict[str, str] = {}
        self.resources: Amounts = ()
        self.revocable: Amounts = ()
        self.ports: PortRanges = ()
        self.taints: tuple[str, ...] = ()
        self.versions: dict[str, int] = {}
        self.up_since = 0
        self.crowded = False  # too many stopping tasks

        self.host = node_id
        self.tasks: dict[str, Task] = {}
        self.capacity: dict[str, int] = {}
        self.pool: dict[str, int] = {}
        self.free: dict[str, int] = {}  # below zero when overfilled
        self.pool_free: dict[str, int] = {}
        self.gpu_free: list[int] = []
        self.gpu_used: dict[int, int] = {}  # by device, also on devices that are gone
        self.book = PortBook()
        self.usage_terms: tuple[tuple[str, int, float], ...] = ()

    def attributes(self) -> dict[str, Hashable]:
        found: dict[str, Hashable] = {"node": self.id, "hostname": self.host}
        for key, value in self.labels.items():
            found["labels." + key] = value
            if key == "region" or key == "zone":
                found[key] = value
        if self.region is not None:
            found["region"] = self.region
        if self.zone is not None:
            found["zone"] = self.zone
        if self.taints:
            found[TAINTS] = self.taints
        if self.ports:
            found[PORT_RANGES] = self.ports
        return found

    def recompute(self) -> None:
        """Bring what is derived from the fields up to date."""
        self.host = self.labels.get("hostname", self.id) if self.hostname is None else self.hostname
        capacity, pool = _as_dict(self.resources), _as_dict(self.revocable)
        self.free = _resized(self.free, self.capacity, capacity)
        if pool or self.pool_free:
            self.pool_free = _resized(self.pool_free, self.pool, pool)
        self.capacity, self.pool = capacity, pool
        if self.gpu_free or GPU in capacity:
            self.gpu_free = [UNIT - self.gpu_used.get(device, 0) for device in range(capacity.get(GPU, 0) // UNIT)]
        if self.ports != self.book.ranges:
            self.book.set_ranges(self.ports)

    def book_gpus(self, devices: tuple[int, ...], amount: int) -> None:
        for device in devices:
            used = self.gpu_used[device] = self.gpu_used.get(device, 0) + amount
            if device < len(self.gpu_free):
                self.gpu_free[device] = UNIT - used

    def pooled(self, request: TaskRequest) -> tuple[str, ...]:
        """The resources that this request would take from the revocable pool."""
        return tuple(name for name, _ in request.resources if name in self.pool) if request.spec.revocable else ()

    def gpus_left(self, reserved: Iterable[TaskRequest]) -> list[int]:
        free = self.gpu_free.copy()
        for request in reserved:
            if need := gpu_need(request):
                for device in gpus.emptiest(free, need):
                    free[device] = max(0, free[device] - need)
        return free

    def room_left(self, reserved: tuple[TaskRequest, ...] = ()) -> tuple[dict[str, int], dict[str, int], int]:
        """Free resources, pools and dynamic ports, less what these requests need."""
        free, pools = self.free.copy(), {name: self.pool_free[name] for name in self.pool} if self.pool else {}
        ports = self.book.free - self._take(reserved, free, pools, self.book.held) if reserved else self.book.free
        free[GPU] = gpus.largest_fit(self.gpus_left(reserved)) if self.gpu_free else 0
        return free, pools, ports

    def is_large_enough(self, reserved: tuple[TaskRequest, ...]) -> bool:
        """Whether all of these would fit together if the node were empty."""
        free, pools = self.capacity.copy(), self.pool.copy()
        ports = self.book.size - self._take(reserved, free, pools, {})
        devices = [UNIT] * len(self.gpu_free)
        for need in filter(None, map(gpu_need, reserved)):
            if need > gpus.largest_fit(devices):
                return False
            for device in gpus.tightest(devices, need):
                devices[device] -= min(need, UNIT)
        static = [port for request in reserved for port in request.spec.static_ports]
        return min([ports, *free.values(), *pools.values()]) >= 0 and len(static) == len(set(static))

    def _take(
        self, reserved: tuple[TaskRequest, ...], free: dict[str, int], pools: dict[str, int], held: dict[int, int]
    ) -> int:
        """Subtract the requests' resources, and count the ports of the ranges that they would take."""
        ports = 0
        for request in reserved:
            pooled = self.pooled(request)
            for name, amount in request.resources:
                source = pools if name in pooled else free
                source[name] = source.get(name, 0) - amount
            ports += request.spec.ports
            ports += sum(port not in held and in_ranges(self.ports, port) for port in request.spec.static_ports)
        return ports


def gpu_need(request: TaskRequest) -> int:
    for name, amount in request.resources:
        if name == GPU:
            return amount
    return 0


@lru_cache(maxsize=256)
def usage_terms(resources: Amounts, weights: tuple[tuple[str, float], ...]) -> tuple[tuple[str, int, float], ...]:
    """For each weighted resource: its capacity, and what one unit in use adds to the node's scaled usage."""
    capacity = dict(resources)
    counted = [(name, weight) for name, weight in weights if name in capacity]
    total = sum(weight for _, weight in counted)
    return tuple((name, capacity[name], weight / total * USAGE_SCALE / capacity[name]) for name, weight in counted)


@lru_cache(maxsize=256)
def _as_dict(amounts: Amounts) -> dict[str, int]:
    """Nodes of one size share the result, so it must not be changed."""
    return dict(amounts)


def _resized(free: dict[str, int], before: dict[str, int], after: dict[str, int]) -> dict[str, int]:
    resized = after.copy()
    for name, left in free.items():
        if used := before.get(name, 0) - left:
            resized[name] = after.get(name, 0) - used
    return resized
