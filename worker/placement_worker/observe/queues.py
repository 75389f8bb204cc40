"""Choosing among a cell's queues, which may be thousands."""

from collections import Counter
from collections.abc import Iterable, Sequence

from placement_worker.engine.query.facts import QueueInfo
from placement_worker.engine.state.cell_state import CellState
from placement_worker.events.queues import is_within


def has_queues(state: CellState) -> bool:
    """False for a cell whose policy lists none, and whose tasks are all in the default queue."""
    return state.tree is not None or bool(state.policy.current.queues)


def subtree(queues: Iterable[QueueInfo], top: str) -> list[QueueInfo]:
    return [each for each in queues if is_within(each.queue, top)]


def resources_of(queues: Sequence[QueueInfo]) -> list[str]:
    """Those that guarantees and limits name most often come first, then those that the most queues use."""
    governed = Counter(name for each in queues for name in (*each.guarantee, *each.limit))
    used = Counter(name for each in queues for name in each.used)
    names = {*governed, *used, *(name for each in queues for name in each.fair_share)}
    return sorted(names, key=lambda name: (-governed[name], -used[name], name))
