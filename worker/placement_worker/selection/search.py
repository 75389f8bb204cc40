"""Finds a class its best node by the quickest way that is sure to agree with the scan."""

from collections.abc import Iterator, Sequence
from itertools import chain, repeat

from placement_worker.cluster.caches import Cache
from placement_worker.cluster.cluster import Cluster
from placement_worker.cluster.columns import NO_ROW, Column
from placement_worker.cluster.task import Cycle, Task
from placement_worker.rules.filter import Filter, Scope
from placement_worker.rules.scorer import Costs
from placement_worker.selection.class_cache import ClassCache
from placement_worker.selection.classes import CompiledSpec, SchedulingClass
from placement_worker.selection.effort import WALK, Account
from placement_worker.selection.ranking import FlatRanking, Ranking
from placement_worker.selection.scan import scan
from placement_worker.selection.shared_rankings import SharedRankings
from placement_worker.selection.shortlist import Shortlists
from placement_worker.selection.tree_ranking import TreeRanking

_LEAN = 4


class Search:
    def __init__(self, cluster: Cluster, classes: ClassCache) -> None:
        self._cluster, self._classes = cluster, classes
        self._shortlists: Cache[CompiledSpec, Shortlists] = cluster.caches.new()
        self._shared = SharedRankings(cluster)
        self._expected: SchedulingClass | None = None  # the last to get a ranking for a run
        self._lean = 0  # so many more searches are plain scans: in a full cell, shortcuts cost more than they save

    def best(self, kind: SchedulingClass) -> int:
        """The best row by the class's own scorers, or `NO_ROW`."""
        if kind.ranking is not None:
            row = kind.ranking.best()
            if row is not None:
                return row
            kind.ranking = kind.account = None
        compiled = kind.compiled
        if compiled.few is not None:
            return scan(self._cluster, kind.filters, kind.scorers, compiled.few)
        if self._lean:
            row = scan(self._cluster, kind.filters, kind.scorers, None)
            self._lean = _LEAN if row == NO_ROW else self._lean - 1
            return row
        if (
            kind.account is None
            and kind.strategy.favours_room
            and (minimal := kind.minimal or self._classes.minimal(kind))
        ):
            # The best node for a task that needs next to nothing usually has room, and many needs share its ranking.
            row = None if minimal.ranking is None else minimal.ranking.best()
            if row is None:
                row = self.best(minimal)
            if row == NO_ROW:
                return row
            for each in kind.room:
                if not each.passes(row):
                    break
            else:
                return row
        row, effort = self._search(kind)
        if row == NO_ROW and effort > 2 * WALK:
            self._lean = _LEAN
        account = kind.account = kind.account or Account()
        if account.add(effort, self._cluster.log.generation) > compiled.ranking_effort + effort:
            kind.ranking, account.saved = self._rank(kind), 0
        return row

    def best_with(self, kind: SchedulingClass, one_more: Filter, among: Column | None) -> int:
        among = kind.compiled.few if among is None else among
        row = self._shared.best(kind, [one_more]) if among is None else None
        return scan(self._cluster, [*kind.filters, one_more], kind.scorers, among) if row is None else row

    def one_after_another(self, tasks: Sequence[Task], cycle: Cycle) -> Iterator[int]:
        """The best row for each, or `NO_ROW`. They differ only in their needs, and each is booked before the next."""
        kind, needs = self._classes.class_of(tasks[0].request, cycle), tasks[0].request.resources
        for task in tasks:
            if task.request.resources is not needs:
                return self._for_any_needs(kind, tasks, cycle)
        if kind.ranking is not None and kind.ranking.best() is None:
            kind.ranking = None
        self._expect(kind, len(tasks))
        one_by_one = map(self.best, repeat(kind))
        return one_by_one if kind.ranking is None else chain(kind.ranking.one_after_another(), one_by_one)

    def _expect(self, kind: SchedulingClass, count: int) -> None:
        """So many tasks of the class come next. Give it a ranking of its own at once, if they repay one."""
        compiled = kind.compiled
        effort = count * WALK * (1 + len(compiled.scorers))
        if kind.ranking is None and compiled.few is None and not self._lean and effort > compiled.ranking_effort:
            if self._expected is not None:  # most runs are a whole job, and reusing the memory is much quicker
                self._expected.ranking = None
            kind.ranking, self._expected = self._rank(kind), kind

    def _for_any_needs(self, kind: SchedulingClass, tasks: Sequence[Task], cycle: Cycle) -> Iterator[int]:
        """A shortlist spares making a class for each."""
        cluster, compiled, shortlists, reserved = self._cluster, kind.compiled, None, kind.reserved
        if _ranks_needs_alike(kind) and compiled.few is None:
            shortlists = self._shortlists.get(compiled) or self._shortlists.keep(compiled, Shortlists(cluster, kind))
        for task in tasks:
            row = None if shortlists is None else shortlists.best(task.request.resources)
            if row is None or (reserved is not None and row != NO_ROW and reserved[row]):
                row = self.best(self._classes.class_of(task.request, cycle))
                shortlists = shortlists and self._shortlists.get(compiled)  # the caches may have been emptied
            yield row

    def _search(self, kind: SchedulingClass) -> tuple[int, float]:
        """The best row, and what it took to find."""
        compiled = kind.compiled
        if compiled.favourites is not None:
            row: int | None = scan(self._cluster, kind.filters, kind.scorers, compiled.favourites)
            if row is not None and row != NO_ROW:
                return row, 2 * WALK
        is_new = kind.account is None  # shortlists are for needs that don't recur
        shortlists = self._shortlists.get(compiled) if is_new else None
        if (
            shortlists is not None
            and (row := shortlists.best(kind.needs, kind.room[len(kind.resources) :])) is not None
        ):
            return row, 2 * WALK
        row, effort = self._shared.best(kind), self._shared.effort
        if row is None:
            row, effort = scan(self._cluster, kind.filters, kind.scorers, None), compiled.scan_effort
        if is_new and shortlists is None and effort > 2 * WALK and _ranks_needs_alike(kind):
            self._shortlists.keep(compiled, Shortlists(self._cluster, kind))
        return row, effort

    def _rank(self, kind: SchedulingClass) -> Ranking | None:
        """None if a rule doesn't say which nodes a change can affect."""
        cluster, compiled = self._cluster, kind.compiled
        levels, scorers = compiled.split_scorers()
        wideners = [each.widener() for each in compiled.dynamic if each.scope is Scope.DOMAIN]
        if not cluster.nodes or None in wideners or any(each.scope is Scope.DOMAIN for each in scorers):
            return None
        self._classes.keep(kind, len(compiled.scorers) + 1)
        widen = list(filter(None, wideners))
        if compiled.scorers:
            return TreeRanking(cluster, kind.filters, widen, [*scorers, kind.strategy], [each.tally for each in levels])
        return FlatRanking(cluster, kind.filters, widen, kind.strategy)


def _ranks_needs_alike(kind: SchedulingClass) -> bool:
    """Whether shortlists suit its compiled spec."""
    compiled = kind.compiled
    return not (compiled.dynamic or compiled.scorers or compiled.spec.revocable) and isinstance(kind.strategy, Costs)
