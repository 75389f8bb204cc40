"""Compiles requests into scheduling classes, and keeps those that recur."""

from functools import partial

import numpy as np

from placement_worker.cluster.caches import Cache
from placement_worker.cluster.cluster import Cluster
from placement_worker.cluster.columns import Column
from placement_worker.cluster.task import Cycle
from placement_worker.events.model import Amounts, Policy, Spec, TaskRequest
from placement_worker.rules.constraints import ConstraintMasks
from placement_worker.rules.filter import Scope, passing
from placement_worker.rules.registry import job_that_matters, rules_of
from placement_worker.rules.rule import RuleContext
from placement_worker.selection.classes import CompiledSpec, SchedulingClass
from placement_worker.selection.defrag.strategy import Defrag
from placement_worker.selection.strategies import usage_scorers


class ClassCache:
    def __init__(self, cluster: Cluster, defrag: Defrag, policy: Policy) -> None:
        self.policy = policy
        self._cluster, self._reservations, self._defrag = cluster, cluster.reservations, defrag
        self._masks = ConstraintMasks(cluster)
        self._specs: Cache[Spec | tuple[Spec, str | None], CompiledSpec] = cluster.caches.new()
        self._classes: Cache[tuple[CompiledSpec, Amounts], SchedulingClass | None] = cluster.caches.new()
        self._latest: Cache[None, tuple[TaskRequest, SchedulingClass]] = cluster.caches.new()  # tasks come in runs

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
            strategy = spec.strategy or self.policy.strategy
            compiled = CompiledSpec(
                RuleContext(self._cluster, self.policy, self._masks, spec, job or ""),
                partial(
                    self._defrag.scorer, partial(_admitted, self._cluster, self.policy, self._masks), spec.revocable
                )
                if strategy == "defrag"
                else usage_scorers(strategy, self._cluster),
            )
            self._specs.keep(key, compiled, bool(spec.affinities) + len(compiled.ports))
        return compiled

    def keep(self, kind: SchedulingClass, columns: int) -> None:
        """It has come to hold so many columns."""
        self._classes.keep((kind.compiled, kind.needs), kind, columns)

    def minimal(self, kind: SchedulingClass) -> SchedulingClass | None:
        # The emptiest nodes are those that get reserved, and often have no GPUs. Any need at all rules them out.
        needs = tuple([(name, 1) for name, _ in kind.needs]) if kind.gpu or self._reservations.by_row else ()
        if needs != kind.needs:
            key = kind.compiled, needs
            kind.minimal = self._classes.get(key) or self._classes.keep(key, kind.with_needs(self._cluster, needs))
        return kind.minimal


def _admitted(cluster: Cluster, policy: Policy, masks: ConstraintMasks, spec: Spec) -> Column:
    """The rows that the spec's taints, role and constraints allow, whatever state their nodes are in."""
    context = RuleContext(cluster, policy, masks, spec, "")
    filters = [each for rule, args in rules_of(spec) for each in rule.filters(args, context)]
    lasting = [each for each in filters if each.scope is Scope.STATIC and each.name != "state"]
    mask: Column = passing(lasting, slice(None)) if lasting else np.ones(cluster.length, np.bool_)
    return mask
