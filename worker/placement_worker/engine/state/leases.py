"""When each node's lease lapses, and when a silent node is lost. None of these times is stored."""

from placement_worker.cluster.node import Node
from placement_worker.cluster.task import NEVER
from placement_worker.engine.queue.timers import Timers

_LEAST_FOR_AN_OUTAGE = 3


class Leases:
    def __init__(self, grace: int) -> None:
        self.lapses: Timers[str] = Timers()
        self.losses: Timers[str] = Timers()
        self.are_stale = False  # the cell was restored, and nobody has started them afresh
        self._grace = grace
        self.leased: set[str] = set()  # neither down nor lost
        self._silent_since: dict[str, int] = {}  # or since the end of an outage
        self._outage = False

    @property
    def earliest(self) -> int:
        return min(self.lapses.earliest, self.losses.earliest) if self.leased else NEVER

    def start(self, node: Node, now: int) -> None:
        """From now runs whatever the node's health calls for: its lease, its grace or nothing."""
        if not node.lease or node.is_down:
            self.stop(node.id, now)
            return
        self.leased.add(node.id)
        if node.health == "silent":
            self.lapses.set(node.id, NEVER)
            self._silent_since[node.id] = now
            self._time_loss(node.id)
        else:
            self.lapses.set(node.id, now + node.lease)
            if self._silent_since.pop(node.id, None) is not None:
                self.losses.set(node.id, NEVER)
        if self._silent_since or self._outage:
            self._review(now)

    def stop(self, node_id: str, now: int) -> None:
        if node_id in self.leased:
            self.leased.remove(node_id)
            self._silent_since.pop(node_id, None)
            self.lapses.set(node_id, NEVER)
            self.losses.set(node_id, NEVER)
            self._review(now)

    def set_grace(self, grace: int) -> None:
        if grace != self._grace:
            self._grace = grace
            for node_id in self._silent_since:
                self._time_loss(node_id)

    def _review(self, now: int) -> None:
        """When most nodes are silent, the fault is more likely in the network."""
        silent = len(self._silent_since)
        if self._outage != (outage := silent >= _LEAST_FOR_AN_OUTAGE and 2 * silent > len(self.leased)):
            self._outage, self._silent_since = outage, dict.fromkeys(self._silent_since, now)
            for node_id in self._silent_since:
                self._time_loss(node_id)

    def _time_loss(self, node_id: str) -> None:
        self.losses.set(
            node_id, self._silent_since[node_id] + self._grace if self._grace and not self._outage else NEVER
        )
