"""Constraints as columns: which nodes meet one."""

import numpy as np

from placement_worker.cluster.caches import Cache
from placement_worker.cluster.cluster import Cluster
from placement_worker.cluster.columns import Column
from placement_worker.events.model import Affinity, AnyOf, Comparison, Constraint, Spec
from placement_worker.events.operators import literals, predicate
from placement_worker.rules.scorer import Preferences


def costly_comparisons(spec: Spec) -> set[Comparison]:
    """Those that are worked out by testing each value of an attribute."""
    constraints = [*spec.constraints, *(each.constraint for each in spec.affinities)]
    return {each for constraint in constraints for each in _comparisons(constraint) if literals(each) is None}


def attributes_of(constraints: list[Constraint]) -> tuple[str, ...]:
    return tuple({each.attribute: None for constraint in constraints for each in _comparisons(constraint)})


def _comparisons(constraint: Constraint) -> list[Comparison]:
    if isinstance(constraint, AnyOf):
        return [each for group in constraint.groups for member in group for each in _comparisons(member)]
    return [constraint]


class ConstraintMasks:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._masks: Cache[Constraint, Column] = cluster.caches.new()
        self._costs: Cache[tuple[Affinity, ...], Preferences] = cluster.caches.new()

    def of(self, constraint: Constraint) -> Column:
        mask = self._masks.get(constraint)
        if mask is None:
            mask = self._masks.keep(constraint, self._evaluate(constraint), 1 / 8)
        return mask

    def preferences(self, affinities: tuple[Affinity, ...]) -> Preferences:
        """The sum of the matching weights, negated."""
        known = self._costs.get(affinities)
        if known is None:
            costs = np.zeros(self._cluster.length, np.int64)
            for each in affinities:
                np.subtract(costs, each.weight, out=costs, where=self.of(each.constraint))
            by = attributes_of([each.constraint for each in affinities])
            known = self._costs.keep(affinities, Preferences(costs, by), 1)
        return known

    def _evaluate(self, constraint: Constraint) -> Column:
        if isinstance(constraint, AnyOf):
            groups = [np.logical_and.reduce([self.of(member) for member in group]) for group in constraint.groups]
            return np.array(groups).any(axis=0, out=np.empty(self._cluster.length, np.bool_))
        coded = self._cluster.attribute(constraint.attribute)
        named = literals(constraint)
        if named is None:
            return coded.evaluate(constraint, predicate(constraint))
        # Looking the values up spares a test of each one, and `node` has as many values as there are nodes.
        values, negated = named
        codes = [coded.code_of[value] for value in values if value in coded.code_of]
        if len(codes) == 1:
            mask: Column = coded.codes != codes[0] if negated else coded.codes == codes[0]
            return mask
        table = np.full(len(coded.values), negated)
        table[codes] = not negated
        return table.take(coded.codes)
