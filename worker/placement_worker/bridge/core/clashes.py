"""Whether something that the engine didn't know of could have changed one of its assignments.

These tests may doubt an assignment that is sound. That only costs a new request.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from placement_worker.cluster.selectors import TaskSelector
from placement_worker.events.model import NodeUpdate, TaskRequest
from placement_worker.rules.admission import tolerates


class Seat(NamedTuple):
    """A task on a node."""

    task: TaskRequest
    node: NodeUpdate


def suits(seat: Seat) -> bool:
    """The node passes the task's constraints and tolerations."""
    spec, node = seat.task.spec, seat.node
    attributes = (("node", node.node), *((f"labels.{key}", value) for key, value in (node.labels or {}).items()))
    return tolerates(spec.tolerations, node.taints) and TaskSelector(None, spec.constraints).selects((None, attributes))


def has_room(seat: Seat, occupants: Iterable[TaskRequest]) -> bool:
    free = dict(seat.node.resources or ())
    for occupant in occupants:
        for name, amount in occupant.resources:
            free[name] = free.get(name, 0) - amount
    return all(free.get(name, 0) >= amount for name, amount in seat.task.resources)


def repels(seat: Seat, other: Seat) -> bool:
    """One must keep away from the other."""
    return _shuns(seat, other) or _shuns(other, seat)


def is_upset_by(seat: Seat, other: Seat) -> bool:
    """The other's arrival may have broken a rule."""
    return repels(seat, other) or any(
        _selects(selector, other) and _together(by, seat, other) != attracts
        for selector, by, attracts in _counts(seat.task)
    )


def relies_on(seat: Seat, other: Seat) -> bool:
    """The other's absence may break a rule."""
    return any(
        _selects(selector, other) and _together(by, seat, other) == attracts
        for selector, by, attracts in _counts(seat.task)
    )


def counted_by(task: TaskRequest) -> frozenset[TaskSelector]:
    """The tasks that it may rely on."""
    return frozenset(selector for selector, _, _ in _counts(task))


def _counts(task: TaskRequest) -> Iterator[tuple[TaskSelector, str, bool]]:
    """Affinity wants those that it selects in its own domain, and a skew wants them in others."""
    for each in task.spec.args("neighbors"):
        if each.min:
            yield each.selector, each.by, True
    for each in task.spec.args("skew"):
        yield TaskSelector(None, each.match), each.by, False


def _shuns(seat: Seat, other: Seat) -> bool:
    return any(
        each.max == 0 and _together(each.by, seat, other) and _selects(each.selector, other)
        for each in seat.task.spec.args("neighbors")
    )


def _selects(selector: TaskSelector, seat: Seat) -> bool:
    return selector.selects((seat.task.job, seat.task.spec.labels))


def _together(by: str, first: Seat, second: Seat) -> bool:
    if by == "node":
        return first.node.node == second.node.node
    values = [(each.node.labels or {}).get(by.removeprefix("labels.")) for each in (first, second)]
    return values[0] is not None and values[0] == values[1]
