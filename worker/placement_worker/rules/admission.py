"""The rules on what a node is: its state, its taints, its attributes and its revocable pool."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from placement_worker.cluster.node import TAINTS
from placement_worker.events.model import TaintPattern, Tolerations
from placement_worker.events.operators import compile_pattern, describe
from placement_worker.rules.filter import Filter, Mask
from placement_worker.rules.rule import RuleContext, StaticRule


class State(StaticRule):
    def filters(self, args: None, context: RuleContext) -> Sequence[Filter]:
        ready = context.cluster.schedulable
        return [Mask("state", ready, "takes new tasks", "is not taking tasks", "are not taking tasks")]


class Taints(StaticRule):
    def filters(self, args: None, context: RuleContext) -> Sequence[Filter]:
        cluster, tolerations = context.cluster, context.spec.tolerations
        if TAINTS not in cluster.attributes:
            return ()
        mask = cluster.attribute(TAINTS).evaluate(tolerations, partial(tolerates, tolerations))
        words = "that it doesn't tolerate"
        return [Mask("taint", mask, "has only tolerated taints", f"has a taint {words}", f"have taints {words}")]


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
            return [Mask("role", np.zeros_like(context.cluster.schedulable), rule, f"is {words}", f"are {words}")]
        if role.any_of is None:
            return ()
        words = f"the rule of role {name}"
        return [Mask("role", context.masks.of(role.any_of), rule, f"fails {words}", f"fail {words}")]


class Constraints(StaticRule):
    def filters(self, args: None, context: RuleContext) -> Sequence[Filter]:
        filters = []
        for index, constraint in enumerate(context.spec.constraints):
            mask, words = context.masks.of(constraint), describe(constraint)
            filters.append(Mask(f"constraint:{index}", mask, words, f"fails {words}", f"fail {words}"))
        return filters


class Revocable(StaticRule):
    def filters(self, args: None, context: RuleContext) -> Sequence[Filter]:
        if not context.spec.revocable:
            return ()
        mask = context.cluster.has_pool
        return [Mask("revocable", mask, "has a revocable pool", "has no revocable pool", "have no revocable pool")]
