"""Constraints as columns: which nodes meet one."""

import numpy as np

from placement_worker.cluster.caches import Cache
from placement_worker.cluster.cluster import Cluster
from placement_worker.cluster.columns import Column
from placement_worker.events.model import AnyOf, Comparison, Constraint, Spec
from placement_worker.events.operators import literals, predicate


def costly_comparisons(spec: Spec) -> set[Comparison]:
    """Those that are worked out by testing each value of an attribute."""
    found, constraints = set(), [*spec.constraints, *(each.constraint for each in spec.affinities)]
    for constraint in constraints:
        if isinstance(constraint, AnyOf):
            constraints += [member for group in constraint.groups for member in group]
        elif literals(constraint) is None:
            found.add(constraint)
    return found


class ConstraintMasks:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._masks: Cache[Constraint, Column] = cluster.caches.new()

    def of(self, constraint: Constraint) -> Column:
        mask = self._masks.get(constraint)
        if mask is None:
            mask = self._masks.keep(constraint, self._evaluate(constraint), 1)
        return mask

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
        table = np.full(len(coded.values), negated)
        table[[coded.code_of[value] for value in values if value in coded.code_of]] = not negated
        return table[coded.codes]
