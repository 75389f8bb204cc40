"""Chooses the shared ranking for a class, and builds one when the scans that it would have spared have paid for it."""

from collections.abc import Hashable, Sequence
from typing import TypeAlias

from placement_worker.cluster.caches import Cache
from placement_worker.cluster.cluster import Cluster
from placement_worker.cluster.columns import NO_ROW
from placement_worker.events.cache import BoundedCache
from placement_worker.rules.filter import Filter, Scope
from placement_worker.rules.scorer import Costs, Scorer
from placement_worker.selection.classes import CompiledSpec, SchedulingClass
from placement_worker.selection.effort import BUILD_ENTRY, REPAIR, STEP, WALK, Account
from placement_worker.selection.shared_ranking import SharedRanking
from placement_worker.selection.walk import Walk

Shape: TypeAlias = tuple[type, tuple[str, ...]]
"""A strategy, and the attributes of the levels."""

_MOST_LEVELS = 4
_MOST_OF_A_SHAPE = 32
_MOST_ACCOUNTS = 512
_LONGEST_PAUSE = 63
_STATE = frozenset(("state",))


class SharedRankings:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._rankings: Cache[Shape, list[SharedRanking]] = cluster.node_caches.new()
        self._accounts: BoundedCache[tuple[Shape, frozenset[Hashable]], Account] = BoundedCache(_MOST_ACCOUNTS)
        self.effort = 0.0
        """What the last answer took."""

    def best(self, kind: SchedulingClass, more: Sequence[Filter] = ()) -> int | None:
        """The best row that also passes `more`, or `NO_ROW`. None if the caller must scan."""
        compiled, strategy, scan = kind.compiled, kind.strategy, kind.compiled.scan_effort
        if scan < 4 * WALK or not isinstance(strategy, Costs) or (by := self._levels(compiled)) is None:
            return None
        if compiled.walks_to_skip:
            compiled.walks_to_skip -= 1
            return None
        shape = type(strategy), by
        walk = kind.walk
        if walk is None or more or not self._is_near(walk.ranking, scan):
            walk = self._new_walk(kind, shape, more, scan)
            if walk is None:
                self._want(kind, shape, _STATE, scan)
                return None
        self.effort = WALK + REPAIR * walk.ranking.changes.behind
        walk.ranking.repair(kind.shared_tests)
        row = walk.best(int(scan / STEP))
        self.effort += walk.steps * STEP
        if walk.steps * STEP > 2 * WALK:
            compiled.pause = compiled.walks_to_skip = min(2 * compiled.pause + 1, _LONGEST_PAUSE) if row is None else 0
            self._narrow(kind, shape, walk, walk.steps * STEP + compiled.pause * scan)
        return row

    def _levels(self, compiled: CompiledSpec) -> tuple[str, ...] | None:
        """The attributes that its rules go by, but for any with a value for every few nodes. None if it can't walk."""
        if compiled.levels is ...:
            cluster = self._cluster
            rules: list[Scorer | Filter] = [*compiled.scorers, *compiled.dynamic]
            names = dict.fromkeys([name for each in rules for name in each.by or () if name != "node"])
            coarse = [name for name in names if len(cluster.attribute(name).values) <= len(cluster.nodes) // 4 + 4]
            is_known = all(each.by or each.scope is not Scope.DOMAIN for each in rules)
            has_floors = all(each.least is not None for each in compiled.scorers)
            compiled.levels = tuple(coarse[:_MOST_LEVELS]) if is_known and has_floors else None
        return compiled.levels

    def _is_near(self, ranking: SharedRanking, effort: float) -> bool:
        """Whether it takes less than this to catch up."""
        behind = ranking.changes.behind
        return behind * REPAIR <= effort and behind <= len(self._cluster.log.rows)

    def _new_walk(self, kind: SchedulingClass, shape: Shape, more: Sequence[Filter], scan: float) -> Walk | None:
        """Through the ranking that leaves out the most."""
        rankings = self._rankings.get(shape)
        if not rankings:
            return None
        offers = _offers(kind)
        usable = [each for each in rankings if each.keys <= offers.keys() and self._is_near(each, scan)]
        if not usable:
            return None
        ranking = min(usable, key=len) if len(usable) > 1 else usable[0]
        filters = [each for each in kind.filters if each.key not in ranking.keys]
        walk = Walk(ranking, shape[1], [*filters, *more], kind.compiled.scorers)
        kind.walk, kind.shared_tests = None if more else walk, [offers[key].for_one_row() for key in ranking.keys]
        return walk

    def _narrow(self, kind: SchedulingClass, shape: Shape, walk: Walk, effort: float) -> None:
        """The walk was long. A ranking without the nodes that fail the same filter as its last one would be shorter."""
        keys, kind.walk = walk.ranking.keys, None  # next time it looks for such a ranking
        if walk.refused != NO_ROW:
            for key, each in _offers(kind).items():
                if not each.passes(walk.refused):
                    self._want(kind, shape, keys | {key}, effort)
                    return

    def _want(self, kind: SchedulingClass, shape: Shape, keys: frozenset[Hashable], effort: float) -> None:
        """Such a ranking would have spared this much. Build it, or bring it up to date, once that is repaid."""
        cluster, strategy = self._cluster, kind.strategy
        account = self._accounts.get((shape, keys)) or self._accounts.keep((shape, keys), Account(), 0)
        saved, build = account.add(effort - WALK, cluster.log.generation), BUILD_ENTRY * len(cluster.nodes)
        rankings = self._rankings.get(shape) or self._rankings.keep(shape, [])
        known = next((each for each in rankings if each.keys == keys), None)
        if known is not None and self._is_near(known, min(saved, build)):
            offers = _offers(kind)
            known.repair([offers[key].for_one_row() for key in keys])
        elif saved >= build and isinstance(strategy, Costs):
            if known is not None:
                rankings.remove(known)
                known.close()
            offers = _offers(kind)
            self._make_room(rankings)
            rankings.append(SharedRanking(cluster, shape[1], strategy.column, {key: offers[key] for key in keys}))
        else:
            return
        account.saved = kind.compiled.walks_to_skip = 0

    def _make_room(self, alike: list[SharedRanking]) -> None:
        """Drop those that are furthest behind."""
        cluster = self._cluster
        everyone = [(each, among) for among in self._rankings.values() for each in among]
        everyone.sort(key=lambda pair: pair[0].changes.behind)
        entries = len(cluster.nodes) + sum([len(each) for each, _ in everyone])
        while everyone and (entries > cluster.tuning.shared_entries or len(alike) >= _MOST_OF_A_SHAPE):
            dropped, among = everyone.pop()
            among.remove(dropped)
            entries -= len(dropped)
            dropped.close()


def _offers(kind: SchedulingClass) -> dict[Hashable, Filter]:
    """The filters that a ranking may apply for the class, the loosest first."""
    filters = [*filter(None, [each.loosened() for each in kind.room]), *kind.filters]
    offers = {each.key: each for each in filters}
    offers.pop(None, None)
    return offers
