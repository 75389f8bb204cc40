"""A cell's queues, summed up the tree."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from placement_worker.engine.query.facts import QueueInfo, plain
from placement_worker.engine.state.cell_state import CellState
from placement_worker.events.model import DEFAULT_QUEUE, SECOND, QueueSettings
from placement_worker.events.queues import ANY_QUEUE, ancestors
from placement_worker.queues.shares import fair_shares
from placement_worker.queues.tree import QueueTree


@dataclass
class _Totals:
    guarantee: Counter[str] = field(default_factory=Counter)
    used: Counter[str] = field(default_factory=Counter)
    borrowed: Counter[str] = field(default_factory=Counter)
    fair_share: Counter[str] = field(default_factory=Counter)
    placed: int = 0
    waiting: int = 0
    longest_wait: int = 0

    def add(self, other: "_Totals") -> None:
        self.guarantee.update(other.guarantee)
        self.used.update(other.used)
        self.borrowed.update(other.borrowed)
        self.fair_share.update(other.fair_share)
        self.placed += other.placed
        self.waiting += other.waiting
        self.longest_wait = max(self.longest_wait, other.longest_wait)


def queue_infos(state: CellState, now: int) -> list[QueueInfo]:
    """The listed queues and the active ones, each after its parent. It takes a pass over the waiting tasks."""
    tree = state.tree
    if tree is None and state.policy.current.queues:  # they are the worker's defaults, and no task has come yet
        tree = QueueTree(state.policy.current, ())
    own: defaultdict[str, _Totals] = defaultdict(_Totals, _alone(state) if tree is None else _shared(tree))
    oldest: dict[str | None, int] = {}
    for task in state.queue.waiting.values():
        if task.arrived_at < oldest.get(task.request.queue, now):
            oldest[task.request.queue] = task.arrived_at
    for label, arrived_at in oldest.items():
        own[label or DEFAULT_QUEUE].longest_wait = now - arrived_at
    totals: defaultdict[str, _Totals] = defaultdict(_Totals)
    for name, part in own.items():
        for covering in (name, *ancestors(name)):
            totals[covering].add(part)
    return [_info(name, _settings(tree, name), totals[name]) for name in sorted(totals, key=lambda n: n.split("/"))]


def _alone(state: CellState) -> dict[str, _Totals]:
    usage, placed, waiting = state.cluster.usage(), len(state.cluster.placed), len(state.queue.waiting)
    used = Counter({name: used for name, (used, _) in usage.items()})
    share = Counter({name: capacity for name, (_, capacity) in usage.items() if placed or waiting})
    return {DEFAULT_QUEUE: _Totals(Counter(), used, used, share, placed, waiting)}


def _shared(tree: QueueTree) -> dict[str, _Totals]:
    own = {
        name: _Totals(Counter(dict(settings.guarantee)))
        for name, settings in tree.policy.queues.items()
        if name != ANY_QUEUE
    }
    for queue, share in fair_shares(tree).items():
        guarantee, used, placed = Counter(queue.line.guarantee), Counter(queue.line.use), len(queue.line.tasks)
        own[queue.name] = _Totals(guarantee, used, used - guarantee, Counter(share), placed, queue.tasks - placed)
    return own


def _settings(tree: QueueTree | None, name: str) -> QueueSettings:
    if tree is None:
        return QueueSettings()
    return tree.by_name[name].settings if name in tree.by_name else tree.settings_of(name, has_tasks=False)


def _info(name: str, settings: QueueSettings, totals: _Totals) -> QueueInfo:
    return QueueInfo(
        queue=name,
        weight=settings.weight,
        max_priority=settings.max_priority,
        guarantee=_plain(totals.guarantee),
        limit=_plain(dict(settings.limit)),
        used=_plain(+totals.used),
        borrowed=_plain(+totals.borrowed),
        fair_share=_plain(+totals.fair_share),
        placed=totals.placed,
        waiting=totals.waiting,
        longest_wait=totals.longest_wait / SECOND,
    )


def _plain(amounts: Mapping[str, int]) -> dict[str, float]:
    return {name: plain(amounts[name]) for name in sorted(amounts)}
