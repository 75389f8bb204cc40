"""Keeps a unit's reservation and its expected start up to date, after a try that failed."""

from bisect import bisect_left
from collections.abc import Callable, Sequence

from msgspec import structs

from placement_worker.cluster.outlook import LAST_PROMISE, Outlook, ready_at
from placement_worker.cluster.reservations import Reservation
from placement_worker.cluster.room import Room
from placement_worker.cluster.task import BACK, NEVER
from placement_worker.engine.scheduling.claim import Claim, TimedClaim, serves
from placement_worker.engine.scheduling.plan import Plan
from placement_worker.engine.scheduling.prospect import Prospect
from placement_worker.events.model import TaskRequest
from placement_worker.rules.filter import passing

TIMED_HOLDERS = 8  # so many at the front look for the earliest start; the others take the closest nodes


class ReservationReview:
    def __init__(self, prospect: Prospect) -> None:
        self._prospect, self._state, self._cluster = prospect, prospect.state, prospect.state.cluster
        self._members, self._position = prospect.unit.members, prospect.cycle.position
        self._reach = min([self._state.preemption.reach(kind[0].request.spec) for kind in prospect.kinds])

    def run(self) -> None:
        """Keep the reserved nodes if they still serve, else choose afresh. The first holder moves to start earlier."""
        cluster, reservations, first = self._cluster, self._state.reservations, self._members[0]
        held = reservations.by_task.get(first)
        if held is not None and not self._still_serves(held):
            reservations.unreserve(first)
            held = None
        if held is None and (rows := self._reserved_before_export()) and serves(self._prospect, rows):
            held = self._reserve(rows)
        if held is not None:
            reservations.set_start(held, self._start_of_held(held))
            if held is cluster.reservations.first and (rows := self._earliest(held.start or NEVER)):
                reservations.unreserve(first)
                self._reserve(rows)
        elif cluster.may_reserve(self._position):
            timed = cluster.reservations.holders_ahead(self._position, TIMED_HOLDERS) < TIMED_HOLDERS
            if rows := (self._earliest(NEVER) if timed else []) or self._unreserved() or self._claim(None):
                self._reserve(rows)

    def _reserve(self, rows: Sequence[int]) -> Reservation:
        state, first = self._state, self._members[0]
        node_ids = [self._cluster.node_at(row).id for row in rows]
        state.reservations.reserve(self._members, node_ids, self._start_on(rows), self._position)
        if self._prospect.order_matters:  # these nodes may hold it already, though no search found that
            state.queue.active.activate(first)
        return state.reservations.by_task[first]

    def _reserved_before_export(self) -> list[int]:
        """The nodes that their `progress` names, if it names one for each. It counts once."""
        if self._members[0].request.progress is None:
            return []
        named = [node for task in self._members if (progress := task.request.progress) and (node := progress.reserved)]
        if len(named) < len(self._members):
            return []
        for task in self._members:
            task.request = structs.replace(task.request, progress=None)
        nodes = self._cluster.nodes
        return [nodes[node].row for node in named] if all(node in nodes for node in named) else []

    def _still_serves(self, held: Reservation) -> bool:
        prospect, cluster = self._prospect, self._cluster
        if len(self._members) > 1 and prospect.has_counting_rules:
            return serves(prospect, held.rows.tolist())
        for kind in prospect.kinds:  # hold-outs only end, so they need no look
            rows = held.rows if len(prospect.kinds) == 1 else held.rows[prospect.unit.indexes(kind)]
            if not passing(prospect.class_of(kind[0]).compiled.filters, rows).all():
                return False
        parts = cluster.reservations.by_row
        return prospect.admits(held.rows) and all(
            Room.empty(cluster.node_at(row)).holds(parts[row].requests) for row in held.stale
        )

    # Expected starts

    def _start_of_held(self, held: Reservation) -> int | None:
        cluster, reserved = self._cluster, self._cluster.reservations
        stale, was_timed = held.stale, held.timed
        held.stale, held.timed = set(), bool(cluster.promises)
        if not held.timed:
            return None
        for row in stale if was_timed else set(held.rows.tolist()):
            reserved.ready_at[row] = ready_at(cluster, row, reserved.by_row[row].requests, held.reach)
        return _as_start(int(reserved.ready_at[held.rows].max()))

    def _start_on(self, rows: Sequence[int]) -> int | None:
        if not self._cluster.promises:
            return None
        parts: dict[int, list[TaskRequest]] = {}
        for task, row in zip(self._members, rows, strict=True):
            parts.setdefault(row, []).append(task.request)
        return _as_start(max(ready_at(self._cluster, row, part, self._reach) for row, part in parts.items()))

    def _earliest(self, before: int) -> list[int]:
        """The rows that give the earliest start, if that is before this time."""
        promises, outlooks = self._cluster.promises, self._state.outlooks
        queue = self._members[0].request.queue
        count = promises.count_by(before - 1) if promises else 0

        def may_fit(horizon: int) -> bool:
            return bool(self._prospect.reservable(outlooks.at(horizon, self._reach, queue).room).roomy.any())

        if not count or not may_fit(LAST_PROMISE if before == NEVER else before - 1):
            return []
        claims: dict[int, list[int]] = {}

        def fits(index: int) -> bool:
            if (time := promises.time_of(index)) not in claims:
                claims[time] = self._claim(outlooks.at(time, self._reach, queue))
            return bool(claims[time])

        index = _first(fits, _first(lambda index: may_fit(promises.time_of(index)), 0, count), count)
        rows = claims[promises.time_of(index)] if index < count else []
        return rows if rows and self._start_on(rows) is not None else []

    def _unreserved(self) -> list[int]:
        """Turns among queues change often. If each new holder displaced the next, every change would move them all."""
        prospect, cluster = self._prospect, self._cluster
        if self._state.tree is None or self._members[0].request.gang is not None or not cluster.reservations.by_row:
            return []
        if not cluster.may_reserve(BACK):
            return []
        rows = cluster.whole().rows
        with Plan(self._state) as plan:
            return Claim(prospect, plan).find_alone(rows[~cluster.reservations.ahead_of(BACK)[rows]])

    def _claim(self, outlook: Outlook | None) -> list[int]:
        prospect = self._prospect
        with Plan(self._state) as plan:
            rows = (Claim(prospect, plan) if outlook is None else TimedClaim(prospect, plan, outlook)).find()
        if rows and prospect.has_counting_rules and prospect.order_matters and not serves(prospect, rows):
            prospect.in_doubt = True  # the search found them in another order
            return []
        return rows


def _as_start(ready: int) -> int | None:
    return ready if 0 < ready < NEVER else None


def _first(is_true: Callable[[int], bool], start: int, stop: int) -> int:
    """The first index at which it is true, or `stop`. It asks near `start` first, as a far horizon costs more."""
    step = 1
    while start < stop and not is_true(probe := min(start + step, stop) - 1):
        start, step = probe + 1, 2 * step
    return stop if start >= stop else bisect_left(range(probe), True, start, key=is_true)
