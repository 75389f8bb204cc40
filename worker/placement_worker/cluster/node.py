"""One node: what it offers, and exactly what is left of that."""

from collections.abc import Hashable
from functools import lru_cache

from placement_worker.cluster.columns import NO_ROW
from placement_worker.cluster.ports import PortBook
from placement_worker.cluster.task import Task
from placement_worker.events.model import GPU, UNIT, Amounts, NodeHealth, NodeState, PortRanges, TaskRequest

FIELDS = (
    "state",
    "hostname",
    "region",
    "zone",
    "labels",
    "resources",
    "revocable",
    "ports",
    "taints",
    "bad_gpus",
    "lease",
)
USAGE_SCALE = 10**9
_BROKEN = -(2**40)  # the room on a bad GPU, however many tasks leave it

# Two fields are indexed like attributes, so that rules test each of their distinct values once.
TAINTS = "taints"
PORT_RANGES = "ports"


class Node:
    __slots__ = (
        *FIELDS,
        *("book", "capacity", "crowded", "free", "gpu_free", "gpu_used", "host", "id", "pool", "pool_free"),
        *("row", "tasks", "up_since", "usage_terms", "versions", "health", "usable", "drained"),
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
        self.bad_gpus: tuple[int, ...] = ()
        self.lease = 0
        self.health: NodeHealth = "alive"
        self.drained = False  # that has been published, for this drain
        self.versions: dict[str, int] = {}
        self.up_since = 0
        self.crowded = False  # too many stopping tasks

        self.host = node_id
        self.tasks: dict[str, Task] = {}
        self.usable: Amounts = ()  # its resources, less the bad GPUs
        self.capacity: dict[str, int] = {}
        self.pool: dict[str, int] = {}
        self.free: dict[str, int] = {}  # below zero when overfilled
        self.pool_free: dict[str, int] = {}
        self.gpu_free: list[int] = []
        self.gpu_used: dict[int, int] = {}  # by device, also on devices that are gone
        self.book = PortBook()
        self.usage_terms: tuple[tuple[str, int, float], ...] = ()

    @property
    def is_down(self) -> bool:
        return self.state == "down" or self.health == "lost"

    @property
    def empty_gpus(self) -> list[int]:
        """The room on each device if it held no task."""
        return [self._gpu_size(device) for device in range(len(self.gpu_free))]

    def _gpu_size(self, device: int) -> int:
        return _BROKEN if device in self.bad_gpus else UNIT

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
        devices, self.usable = _as_dict(self.resources).get(GPU, 0) // UNIT, self.resources
        if self.bad_gpus:
            working = dict(self.resources) | {GPU: UNIT * sum(device not in self.bad_gpus for device in range(devices))}
            self.usable = tuple([item for item in working.items() if item[1]])
        capacity, pool = _as_dict(self.usable), _as_dict(self.revocable)
        self.free = _resized(self.free, self.capacity, capacity)
        if pool or self.pool_free:
            self.pool_free = _resized(self.pool_free, self.pool, pool)
        self.capacity, self.pool = capacity, pool
        if self.gpu_free or devices:
            self.gpu_free = [self._gpu_size(device) - self.gpu_used.get(device, 0) for device in range(devices)]
        if self.ports != self.book.ranges:
            self.book.set_ranges(self.ports)

    def book_gpus(self, devices: tuple[int, ...], amount: int) -> None:
        for device in devices:
            used = self.gpu_used[device] = self.gpu_used.get(device, 0) + amount
            if device < len(self.gpu_free):
                self.gpu_free[device] = (self._gpu_size(device) if self.bad_gpus else UNIT) - used

    def pooled(self, request: TaskRequest) -> tuple[str, ...]:
        """The resources that this request would take from the revocable pool."""
        return tuple(name for name, _ in request.resources if name in self.pool) if request.spec.revocable else ()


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
