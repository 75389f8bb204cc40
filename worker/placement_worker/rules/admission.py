"""The rules on what a node is: its state, its taints, its attributes and its revocable pool."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from placement_worker.cluster.node import TAINTS
from placement_worker.events.model import TaintPattern, Tolerations
from placement_worker.events.operators import compile_pattern, describe
from placement_worker.rules.constraints import attributes_of
from placement_worker.rules.filter import Filter, Mask
from placement_worker.rules.rule import RuleContext, StaticRule


class State(StaticRule):
    def filters(self, args: None, context: RuleContext) -> Sequence[Filter]:
        ready = context.cluster.schedulable
        return [Mask("state", "state", ready, "takes new tasks", "is not taking tasks", "are not taking tasks")]


class Taints(StaticRule):
    def filters(self, args: None, context: RuleContext) -> Sequence[Filter]:
        cluster, tolerations = context.cluster, context.spec.tolerations
        if TAINTS not in cluster.attributes:
            return ()
        taints = cluster.attribute(TAINTS)
        table = taints.table(tolerations, partial(tolerates, tolerations))
        key = taints, table.tobytes()  # many tolerations differ only in taints that no node has
        rule, words = "has only tolerated taints", "that it doesn't tolerate"
        mask = Mask("taint", key, table.take(taints.codes), rule, f"has a taint {words}", f"have taints {words}")
        return [mask.going_by((TAINTS,))]


def tolerates(tolerations: Tolerations, taints: tuple[str, ...] | None) -> bool:
    left = set(taints or ()).difference(tolerations)
    for each in tolerations if left else ():
        if isinstance(each, TaintPattern):
            fullmatch = compile_pattern(each.matches, False).fullmatch
            left = {taint for taint in left if fullmatch(taint.encode()) is None}
    return not left


class Role(StaticRule):
    def filters(self, args: None, context: RuleContext) -> Sequence[Filter]:
        name = context.spec.role
        role = None if name is None else context.policy.roles.get(name)
        if role is None:
            return ()
        rule = f"open to role {name}"
        if role.suppressed:
            words = f"closed to role {name}, which is suppressed"
            nowhere = np.zeros_like(context.cluster.schedulable)
            return [Mask("role", None, nowhere, rule, f"is {words}", f"are {words}")]
        if role.any_of is None:
            return ()
        words = f"the rule of role {name}"
        return [Mask("role", role.any_of, context.masks.of(role.any_of), rule, f"fails {words}", f"fail {words}")]


class Constraints(StaticRule):
    def filters(self, args: None, context: RuleContext) -> Sequence[Filter]:
        filters = []
        for index, constraint in enumerate(context.spec.constraints):
            mask, words = context.masks.of(constraint), describe(constraint)
            meets = Mask(f"constraint:{index}", constraint, mask, words, f"fails {words}", f"fail {words}")
            filters.append(meets.going_by(attributes_of([constraint])))
        return filters


class Revocable(StaticRule):
    def filters(self, args: None, context: RuleContext) -> Sequence[Filter]:
        if not context.spec.revocable:
            return ()
        mask, pool = context.cluster.has_pool, "revocable pool"
        return [Mask("revocable", "revocable", mask, f"has a {pool}", f"has no {pool}", f"have no {pool}")]
