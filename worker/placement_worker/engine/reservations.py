"""Who holds which nodes. A holder is a task or a complete gang, known by its queue key."""

from collections.abc import Sequence

from placement_worker.cluster.claims import Claim
from placement_worker.cluster.cluster import Cluster
from placement_worker.cluster.task import Task
from placement_worker.engine.agenda import Agenda
from placement_worker.engine.ledger import Changed
from placement_worker.engine.sleepers import Sleepers
from placement_worker.events.model import TaskRequest


class Reservations:
    def __init__(self, cluster: Cluster, agenda: Agenda, sleepers: Sleepers, changed: Changed) -> None:
        self.holders: dict[int, Sequence[Task]] = {}
        self.changes = 0
        self._cluster, self._agenda, self._sleepers, self._changed = cluster, agenda, sleepers, changed

    def allowed(self, key: int) -> bool:
        claims = self._cluster.claims
        return len(claims.by_row) * 10 < len(self._cluster.nodes) or claims.ahead_of_all(key)

    def take(self, members: Sequence[Task], node_ids: Sequence[str]) -> None:
        key = members[0].key
        by_row: dict[int, list[TaskRequest]] = {}
        for task, node_id in zip(members, node_ids, strict=True):
            task.reserved = node_id
            self._changed.tasks[task.request.task] = None
            by_row.setdefault(self._cluster.nodes[node_id].row, []).append(task.request)
        for row, requests in by_row.items():
            self.take_away(row)
            self._cluster.claim(row, Claim(key, tuple(requests)))
        self.holders[key] = members
        self.changes += 1

    def take_away(self, row: int) -> None:
        """The node's holder, if it has one, loses all its nodes and chooses again at its turn."""
        if (claim := self._cluster.claims.by_row.get(row)) is not None:
            self.drop(claim.holder)
            self._agenda.wake(claim.holder)

    def drop(self, key: int) -> None:
        members = self.holders.pop(key, None)
        if members is None:
            return
        for task in members:
            assert task.reserved is not None
            node = self._cluster.nodes[task.reserved]
            task.reserved = None
            self._changed.tasks[task.request.task] = None
            if node.row in self._cluster.claims.by_row:  # members may share a node
                self._cluster.claims.remove(node.row)
                self._sleepers.room_freed(node)
        self._sleepers.reservation_possible()
        self.changes += 1
