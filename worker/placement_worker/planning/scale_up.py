"""`scale-up`: how many new nodes of each kind place what waits. Each count is tried in a real round."""

from collections.abc import Hashable, Iterator, Sequence
from itertools import count
from typing import NamedTuple

from msgspec import structs

from placement_worker.engine.state.units import Unit
from placement_worker.events.model import NodeUpdate, TaskRef
from placement_worker.planning.board import Board
from placement_worker.planning.result import PlanError, PlanResult, Progress, counted
from placement_worker.planning.sandbox import Original, Sandbox
from placement_worker.planning.waiting import likeness, seat_unit, short_of_room, still_waiting

_MOST_GROWTHS = 12
_PRECISION = 100  # a count is searched for to within one part in so many


class _Outcome(NamedTuple):
    counts: list[int]
    admits: list[TaskRef]
    sandbox: Sandbox


def scale_up(original: Original, templates: Sequence[NodeUpdate], progress: Progress) -> PlanResult:
    rounds = count()

    def rehearse(counts: list[int]) -> _Outcome:
        progress(f"Trying {counted(sum(counts), 'new node')}", next(rounds), 0)
        sandbox = Sandbox(original)
        for template, number in zip(templates, counts, strict=True):
            _add(sandbox, template, number)
        return _Outcome(counts, sandbox.admit(), sandbox)

    best = latest = rehearse([0] * len(templates))
    for growth in range(_MOST_GROWTHS):
        if not any(more := _estimate(latest.sandbox, templates)):
            break
        # A strategy that spreads tasks wastes part of each new node, so the steps grow.
        latest = rehearse([have + (extra << growth // 2) for have, extra in zip(latest.counts, more, strict=True)])
        if len(latest.admits) > len(best.admits):
            best = latest
    for index in reversed(range(len(templates))):  # the least preferred kind gives way first
        fails, step = -1, max(1, best.counts[index] // 16)
        while (have := best.counts[index]) - fails > max(1, have // _PRECISION):
            fewer = max(have - step, (have + fails + 1) // 2) if fails >= 0 else max(0, have - step)
            other = rehearse([fewer if at == index else number for at, number in enumerate(best.counts)])
            if len(other.admits) >= len(best.admits):
                best, step = other, 2 * step
            else:
                fails = fewer
    blocked = still_waiting(best.sandbox, "No kind of node in the template lets it in.")
    summary = f"{counted(sum(best.counts), 'new node')} to admit {counted(len(best.admits), 'waiting task')}."
    if not best.admits:
        summary = "No new node lets a waiting task in." if blocked else "No task waits."
    add = {template.node: number for template, number in zip(templates, best.counts, strict=True) if number}
    return PlanResult("scale-up", summary, add=add, admits=tuple(best.admits), blocked=blocked)


def _names(sandbox: Sandbox, kind: str) -> Iterator[str]:
    state = sandbox.state
    taken = state.cluster.nodes, state.nodes.removed.by_node, state.nodes.adoptions
    for number in count(len(state.cluster.nodes)):
        if not any(f"{kind}-new-{number:06d}" in each for each in taken):
            yield f"{kind}-new-{number:06d}"


def _add(sandbox: Sandbox, template: NodeUpdate, number: int) -> list[str]:
    """Each copy is a host of its own."""
    labels = {key: value for key, value in (template.labels or {}).items() if key != "hostname"}
    added = [name for _, name in zip(range(number), _names(sandbox, template.node), strict=False)]
    for name in added:
        update = structs.replace(template, node=name, hostname=None, labels=labels)
        if rejection := sandbox.driver.apply(update, sandbox.now):
            raise PlanError(f"template {template.node}: {rejection.message}")
    return added


def _remove(sandbox: Sandbox, names: list[str]) -> None:
    for name in names:
        sandbox.state.nodes.delete(sandbox.state.cluster.nodes[name])


def _estimate(sandbox: Sandbox, templates: Sequence[NodeUpdate]) -> list[int]:
    """Seat what still waits, and add a node of the first kind that helps whenever a task finds no room."""
    board = Board(sandbox)
    added: list[list[str]] = [[] for _ in templates]
    hopeless: set[Hashable] = set()

    def grow_for(unit: Unit, kinds: Sequence[int]) -> bool:
        number, fresh = 0, {index: list[str]() for index in kinds}
        while number < len(unit.members):
            for index in kinds:
                fresh[index] += _add(sandbox, templates[index], max(1, number))
            number += max(1, number)
            if seat_unit(board, unit):
                for index in kinds:
                    added[index] += fresh[index]
                return True
        _remove(sandbox, [name for names in fresh.values() for name in names])
        return False

    indexes = range(len(templates))
    for unit in short_of_room(sandbox):
        if (key := likeness(unit.first)) in hopeless or seat_unit(board, unit):
            continue
        mixed = [indexes] if len(unit.members) > 1 and len(templates) > 1 else []  # members may need unlike nodes
        if not any(grow_for(unit, kinds) for kinds in (*([index] for index in indexes), *mixed)):
            hopeless.add(key)
    board.undo()
    _remove(sandbox, [name for names in added for name in names])
    return [len(names) for names in added]
