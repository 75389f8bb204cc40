"""Finds the best node for a task.

`_scan` is the definition: all filters and scorers over all nodes. The other ways run the same filters and scorers on
fewer rows, and answer only when they can be sure that the scan would agree.
"""

from collections.abc import Collection, Iterator, Sequence
from functools import partial
from itertools import chain, repeat

import numpy as np

from placement_worker.cluster.caches import Cache
from placement_worker.cluster.cluster import Cluster
from placement_worker.cluster.columns import NO_ROW, Column
from placement_worker.cluster.task import Cycle, Task
from placement_worker.events.model import Amounts, Policy, Spec, TaskRequest
from placement_worker.rules.constraints import ConstraintMasks
from placement_worker.rules.filter import Filter, Mask, Scope, passing
from placement_worker.rules.registry import job_that_matters, rules_of
from placement_worker.rules.rule import RuleContext
from placement_worker.rules.scorer import Costs, Preferences, Scorer
from placement_worker.selection.classes import CompiledSpec, SchedulingClass
from placement_worker.selection.costs import cheapest, cost_columns
from placement_worker.selection.defrag.strategy import Defrag
from placement_worker.selection.effort import WALK, Account
from placement_worker.selection.ranking import FlatRanking, Ranking
from placement_worker.selection.shared_rankings import SharedRankings
from placement_worker.selection.shortlist import Shortlists
from placement_worker.selection.strategies import usage_scorers
from placement_worker.selection.tree_ranking import TreeRanking

_LEAN = 4


class NodeSelector:
    """Compiles requests into scheduling classes, and finds a class its best node."""

    def __init__(self, cluster: Cluster, defrag: Defrag, policy: Policy) -> None:
        self._cluster = cluster
        self._reservations = cluster.reservations
        self._defrag = defrag
        self._policy = policy
        self._masks = ConstraintMasks(cluster)
        self._specs: Cache[Spec | tuple[Spec, str | None], CompiledSpec] = cluster.caches.new()
        self._classes: Cache[tuple[CompiledSpec, Amounts], SchedulingClass | None] = cluster.caches.new()
        self._shortlists: Cache[CompiledSpec, Shortlists] = cluster.caches.new()
        self._shared = SharedRankings(cluster)
        self._expected: SchedulingClass | None = None  # the last to get a ranking for a run
        self._lean = 0  # so many more searches are plain scans: in a full cell, shortcuts cost more than they save
        self._latest: Cache[None, tuple[TaskRequest, SchedulingClass]] = cluster.caches.new()  # tasks come in runs

    def set_policy(self, policy: Policy) -> None:
        self._policy = policy
        self._cluster.set_weights(policy.weights)
        self._cluster.caches.clear()

    def class_of(self, request: TaskRequest, cycle: Cycle) -> SchedulingClass:
        """The request's filters and scorers, as seen at this time and from this place in the queue."""
        reserved = None
        if self._reservations.by_row:
            reserved = self._reservations.ahead_of(cycle.position)
            self._reservations.seen_by(request.queue)
        latest = self._latest.get(None)
        if (
            latest is not None
            and request.resources is latest[0].resources
            and request.spec is latest[0].spec
            and request.job == latest[0].job
        ):
            found = latest[1]
        else:
            found = self._look_up(request, reserved)
        if reserved is not None and found.compiled.backfill is not None:
            found.compiled.backfill.set_time(cycle.now)
        return found

    def compiled(self, request: TaskRequest) -> CompiledSpec:
        """The request's rules, which don't depend on its place in the queue."""
        self._cluster.trim()
        return self._compile(request)

    def _look_up(self, request: TaskRequest, reserved: Column | None) -> SchedulingClass:
        compiled = self.compiled(request)
        key = compiled, request.resources
        known = self._classes.get(key)
        if known is None:
            known = SchedulingClass(self._cluster, compiled, request.resources, reserved)
            # Many needs never come again, and a class that is dropped at once costs less. So the first is not kept.
            self._classes.keep(key, known if key in self._classes else None)
        self._latest[None] = request, known
        return known

    def _compile(self, request: TaskRequest) -> CompiledSpec:
        spec, shuns = request.spec, self._cluster.shuns
        if spec.rules:
            shuns.expect(shuns.of(spec))  # now, as it may shun its own kind
        job = job_that_matters(request, shuns)
        key = spec if job is None else (spec, job)
        compiled = self._specs.get(key)
        if compiled is None:
            strategy = spec.strategy or self._policy.strategy
            compiled = CompiledSpec(
                RuleContext(self._cluster, self._policy, self._masks, spec, job or ""),
                partial(
                    self._defrag.scorer, partial(_admitted, self._cluster, self._policy, self._masks), spec.revocable
                )
                if strategy == "defrag"
                else usage_scorers(strategy, self._cluster),
            )
            self._specs.keep(key, compiled, bool(spec.affinities) + len(compiled.ports))
        return compiled

    def choose(
        self, kind: SchedulingClass, preferred: str | None, failing: Collection[str], among: Column | None
    ) -> int:
        """The best row or `NO_ROW`. `failing` are nodes to avoid; `among` limits the choice to rows, in id order."""
        node = None if preferred is None else self._cluster.nodes.get(preferred)
        if node is not None and (among is None or node.row in among) and kind.fits(node.row):
            return node.row
        row = self.best(kind) if among is None else self._scan(kind.filters, kind.scorers, among)
        if failing and row != NO_ROW and self._cluster.node_at(row).id in failing:
            other = self._best_without(kind, failing, among)
            return row if other == NO_ROW else other
        return row

    def one_after_another(self, tasks: Sequence[Task], cycle: Cycle) -> Iterator[int]:
        """The best row for each, or `NO_ROW`. They differ only in their needs, and each is booked before the next."""
        kind, needs = self.class_of(tasks[0].request, cycle), tasks[0].request.resources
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
        cluster, compiled, shortlists = self._cluster, kind.compiled, None
        if _ranks_needs_alike(kind) and kind.reserved is None and compiled.few is None:
            shortlists = self._shortlists.get(compiled) or self._shortlists.keep(compiled, Shortlists(cluster, kind))
        for task in tasks:
            row = None if shortlists is None else shortlists.best(task.request.resources)
            if row is None:
                row = self.best(self.class_of(task.request, cycle))
                shortlists = shortlists and self._shortlists.get(compiled)  # the caches may have been emptied
            yield row

    def _best_without(self, kind: SchedulingClass, node_ids: Collection[str], among: Column | None) -> int:
        others = Mask("", None, self._marks(node_ids, np.bool_) ^ True, "", "", "")
        among = kind.compiled.few if among is None else among
        row = self._shared.best(kind, [others]) if among is None else None
        return self._scan([*kind.filters, others], kind.scorers, among) if row is None else row

    def wishes(self, kind: SchedulingClass, preferred: str | None, failing: Collection[str]) -> list[Scorer]:
        """All that ranks nodes before the strategy does."""
        first = [] if preferred is None else [self._marking([preferred], -1)]
        return [*first, *([self._marking(failing, 1)] if failing else []), *kind.compiled.scorers]

    def order(self, kind: SchedulingClass, preferred: str | None, failing: Collection[str]) -> Column:
        """All rows, best first. Those that can take the task come before those that can't."""
        rows = self._cluster.whole().rows
        scorers = [*self.wishes(kind, preferred, failing), kind.strategy]
        keys = [~passing(kind.filters, rows), *(scorer.cost(rows) for scorer in scorers)]
        return rows[np.lexsort(keys[::-1])]

    def _marking(self, node_ids: Collection[str], cost: int) -> Scorer:
        return Preferences(self._marks(node_ids, np.int64) * cost)

    def _marks(self, node_ids: Collection[str], dtype: type) -> Column:
        nodes = self._cluster.nodes
        marks: Column = np.zeros(self._cluster.length, dtype)
        marks[[nodes[node_id].row for node_id in node_ids if node_id in nodes]] = 1
        return marks

    def best(self, kind: SchedulingClass) -> int:
        """The best row by the class's own scorers, or `NO_ROW`."""
        if kind.ranking is not None:
            row = kind.ranking.best()
            if row is not None:
                return row
            kind.ranking = kind.account = None
        compiled = kind.compiled
        if compiled.few is not None:
            return self._scan(kind.filters, kind.scorers, compiled.few)
        if self._lean:
            row = self._scan(kind.filters, kind.scorers, None)
            self._lean = _LEAN if row == NO_ROW else self._lean - 1
            return row
        if kind.account is None and kind.strategy.favours_room and (minimal := kind.minimal or self._minimal(kind)):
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

    def _search(self, kind: SchedulingClass) -> tuple[int, float]:
        """The best row, and what it took to find."""
        compiled = kind.compiled
        if compiled.favourites is not None:
            row: int | None = self._scan(kind.filters, kind.scorers, compiled.favourites)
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
            row, effort = self._scan(kind.filters, kind.scorers, None), compiled.scan_effort
        if is_new and shortlists is None and effort > 2 * WALK and _ranks_needs_alike(kind):
            self._shortlists.keep(compiled, Shortlists(self._cluster, kind))
        return row, effort

    def _minimal(self, kind: SchedulingClass) -> SchedulingClass | None:
        # The emptiest nodes are those that get reserved, and often have no GPUs. Any need at all rules them out.
        needs = tuple([(name, 1) for name, _ in kind.needs]) if kind.gpu or self._reservations.by_row else ()
        if needs != kind.needs:
            key = kind.compiled, needs
            kind.minimal = self._classes.get(key) or self._classes.keep(key, kind.with_needs(self._cluster, needs))
        return kind.minimal

    def _rank(self, kind: SchedulingClass) -> Ranking | None:
        """None if a rule doesn't say which nodes a change can affect."""
        cluster, compiled = self._cluster, kind.compiled
        levels, scorers = compiled.split_scorers()
        wideners = [each.widener() for each in compiled.dynamic if each.scope is Scope.DOMAIN]
        if None in wideners or any(each.scope is Scope.DOMAIN for each in scorers):
            return None
        if not cluster.nodes:
            return None
        self._classes.keep((compiled, kind.needs), kind, len(compiled.scorers) + 1)
        widen = list(filter(None, wideners))
        if compiled.scorers:
            return TreeRanking(cluster, kind.filters, widen, [*scorers, kind.strategy], [each.tally for each in levels])
        return FlatRanking(cluster, kind.filters, widen, kind.strategy)

    def _scan(self, filters: Sequence[Filter], scorers: Sequence[Scorer], among: Column | None) -> int:
        if among is not None and len(among) == 1:
            row: int = among.item(0)
            return row if all(each.passes(row) for each in filters) else NO_ROW
        rows = self._cluster.every if among is None else among
        passes = passing(filters, rows)
        if (count := np.count_nonzero(passes)) < 2:
            return NO_ROW if not count else int(passes.argmax() if among is None else among[passes.argmax()])
        columns = cost_columns(passes, scorers, rows)
        if among is None:
            whole = self._cluster.whole()
            return int(whole.rows[cheapest([column[whole.selector] for column in columns])])
        return int(among[cheapest(columns)])


def _ranks_needs_alike(kind: SchedulingClass) -> bool:
    """Whether shortlists suit its compiled spec."""
    compiled = kind.compiled
    return not (compiled.dynamic or compiled.scorers or compiled.spec.revocable) and isinstance(kind.strategy, Costs)


def _admitted(cluster: Cluster, policy: Policy, masks: ConstraintMasks, spec: Spec) -> Column:
    """The rows that the spec's taints, role and constraints allow, whatever state their nodes are in."""
    context = RuleContext(cluster, policy, masks, spec, "")
    filters = [each for rule, args in rules_of(spec) for each in rule.filters(args, context)]
    lasting = [each for each in filters if each.scope is Scope.STATIC and each.name != "state"]
    mask: Column = passing(lasting, slice(None)) if lasting else np.ones(cluster.length, np.bool_)
    return mask
