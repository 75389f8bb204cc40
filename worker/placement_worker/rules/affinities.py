"""`affinities`: soft constraints. The node with the highest sum of matching weights is preferred."""

from collections.abc import Sequence

import numpy as np

from placement_worker.rules.rule import RuleContext, StaticRule
from placement_worker.rules.scorer import Preferences, Scorer


class Affinities(StaticRule):
    def scorers(self, args: None, context: RuleContext) -> Sequence[Scorer]:
        costs = [context.masks.of(each.constraint) * np.int64(-each.weight) for each in context.spec.affinities]
        return [Preferences(np.sum(costs, axis=0))] if costs else ()
