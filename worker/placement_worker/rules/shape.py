"""A request's rules, made into checks and ranks. This is the one place that gives their order.

An `Outline` holds what follows from a request's spec and job. A `Shape` adds its resources. Tasks that are alike
share both, and a rule that a task doesn't use is simply not in its lists.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from placement_worker.cluster.cluster import Cluster
from placement_worker.cluster.columns import Room, Rows
from placement_worker.cluster.node import TAINTS
from placement_worker.events.limits import MAX_INTEGER
from placement_worker.events.model import GPU, Amounts, Policy, Spec
from placement_worker.events.operators import describe
from placement_worker.rules.checks import Check, Count, Mask, PooledResource, Ports, Reserved, Resource, passing
from placement_worker.rules.constraints import Constraints
from placement_worker.rules.defrag.strategy import Defrag
from placement_worker.rules.ranking import Ranking
from placement_worker.rules.ranks import Costs, Crowding, Rank
from placement_worker.rules.strategies import StrategyRank, usage_ranks


def counts_own_job(spec: Spec) -> bool:
    return bool(spec.distinct or spec.spread)


class Outline:
    def __init__(
        self, cluster: Cluster, constraints: Constraints, defrag: Defrag, policy: Policy, spec: Spec, job: str
    ) -> None:
        self.spec = spec

        # Checks, in order: state, taint, role, constraints, distinct, neighbors, revocable, resources, ports, reserved.
        leading = _attribute_checks(cluster, constraints, policy, spec)
        self.counts = _count_checks(cluster, spec, job)
        pool = [Mask("revocable", cluster.has_pool, "has no revocable pool", "have no revocable pool")]
        self.fixed: list[Check] = leading + pool * spec.revocable
        """The checks that no task's coming or going can change."""
        self.before_resources: list[Check] = [*leading, *self.counts, *pool * spec.revocable]
        self.ports = [Ports(cluster, cluster.free, cluster.ports, spec)] if spec.ports or spec.static_ports else []
        claims = cluster.claims
        self.ports_beside_holder = [Ports(cluster, claims.left, claims.ports, spec) for _ in self.ports]

        # Ranks, in order: spread, affinities, spread over nodes, strategy.
        # The preferred node and recent failures come before them, in `Chooser`, and the id after them.
        self.spread = [
            Crowding(cluster.jobs.tally(job, spec.group, cluster.nested_domains(spec.spread[: level + 1])))
            for level, attribute in enumerate(spec.spread)
            if attribute != "node"
        ]
        self.preferences: list[Rank] = []
        if spec.affinities:
            weights = [constraints.mask(each.constraint) * np.int64(-each.weight) for each in spec.affinities]
            self.preferences.append(Costs(np.sum(weights, axis=0)))
        if "node" in spec.spread:
            self.preferences.append(Crowding(cluster.jobs.tally(job, spec.group, cluster.domains("node"))))
        strategy = spec.strategy or policy.strategy
        self.strategy_for: Callable[[Amounts], StrategyRank] = (
            partial(defrag.rank, partial(_admitted, cluster, constraints, policy), spec.revocable)
            if strategy == "defrag"
            else usage_ranks(strategy, cluster)
        )
        cluster.charge(len(self.counts) + len(self.preferences) + 2 * len(self.ports))


class Shape:
    __slots__ = (
        "_memo", "checks", "gpu", "lesser", "needs", "outline", "ranking", "resources", "room", "scans", "strategy",
    )  # fmt: skip

    def __init__(self, cluster: Cluster, outline: Outline, needs: Amounts) -> None:
        self.outline = outline
        self.needs = needs
        self.gpu = 0
        for name, amount in needs:
            if name == GPU:
                self.gpu = amount
        self.resources = self.resource_checks(cluster.free)
        self.room: list[Check] = [*self.resources, *outline.ports]
        """The checks that follow `outline.before_resources`."""
        if cluster.claims.by_row and self.room:
            beside_holder: list[Check] = [*self.resource_checks(cluster.claims.left), *outline.ports_beside_holder]
            self.room.append(Reserved(cluster, beside_holder))
        self.checks = outline.before_resources + self.room
        self.strategy = outline.strategy_for(needs)
        self.lesser: Shape | None = None  # one that passes wherever this one does, and ranks alike
        self.ranking: Ranking | None = None
        self.scans = 0  # full scans since it last had a ranking
        self._memo: dict[str, Any] | None = None

    @property
    def memo(self) -> dict[str, Any]:
        """For those who work something out about this shape, and want it to live as long as the shape."""
        if self._memo is None:
            self._memo = {}
        return self._memo

    @property
    def ranks(self) -> list[Rank]:
        return [*self.outline.spread, *self.outline.preferences, self.strategy]

    def resource_checks(self, room: Room) -> list[Resource]:
        amounts, nothing = room.amounts, room.nothing
        if self.outline.spec.revocable:
            return [
                PooledResource(name, need, amounts.get(name, nothing), room.pools.get(name))
                for name, need in self.needs
            ]
        return [Resource(name, need, amounts.get(name, nothing)) for name, need in self.needs]

    def takes(self, row: int) -> bool:
        return all(check.passes(row) for check in self.checks)

    def could_ever_take(self, cluster: Cluster, rows: Rows) -> Any:
        """Which rows would pass if they held no tasks, leaving aside the rules that count tasks."""
        mask = passing([*self.outline.fixed, *self.resource_checks(cluster.size)], rows)
        return mask & (cluster.size.ports[rows] >= self.outline.spec.ports) if self.outline.spec.ports else mask


def _attribute_checks(cluster: Cluster, constraints: Constraints, policy: Policy, spec: Spec) -> list[Check]:
    checks: list[Check] = [Mask("state", cluster.open, "is not taking tasks", "are not taking tasks")]
    if TAINTS in cluster.attributes:
        accepted = frozenset(spec.tolerations)
        mask = cluster.attribute(TAINTS).evaluate(spec.tolerations, lambda taints: accepted.issuperset(taints or ()))
        checks.append(
            Mask("taint", mask, "has a taint that it doesn't tolerate", "have taints that it doesn't tolerate")
        )
    role = None if spec.role is None else policy.roles.get(spec.role)
    if role is not None and role.suppressed:
        words = f"closed to role {spec.role}, which is suppressed"
        checks.append(Mask("role", np.zeros_like(cluster.open), f"is {words}", f"are {words}"))
    elif role is not None and role.any_of is not None:
        words = f"the rule of role {spec.role}"
        checks.append(Mask("role", constraints.mask(role.any_of), f"fails {words}", f"fail {words}"))
    for index, constraint in enumerate(spec.constraints):
        words = describe(constraint)
        checks.append(Mask(f"constraint:{index}", constraints.mask(constraint), f"fails {words}", f"fail {words}"))
    return checks


def _admitted(cluster: Cluster, constraints: Constraints, policy: Policy, spec: Spec) -> Any:
    """The rows that the spec's taints, role and constraints allow, whatever state their nodes are in."""
    _, *checks = _attribute_checks(cluster, constraints, policy, spec)
    return passing(checks, slice(None)) if checks else np.ones(cluster.length, np.bool_)


def _count_checks(cluster: Cluster, spec: Spec, job: str) -> list[Count]:
    checks = []
    for index, distinct in enumerate(spec.distinct):
        group = spec.group if distinct.scope == "group" else None
        checks.append(Count(f"distinct:{index}", cluster, job, group, distinct.by, 0, distinct.limit - 1))
    for index, near in enumerate(spec.neighbors):
        high = MAX_INTEGER if near.max is None else near.max
        checks.append(Count(f"neighbors:{index}", cluster, near.job, None, near.by, near.min, high))
    return checks
