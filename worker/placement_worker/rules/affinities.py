"""`affinities`: soft constraints. The node with the highest sum of matching weights is preferred."""

from collections.abc import Sequence

from placement_worker.rules.rule import RuleContext, StaticRule
from placement_worker.rules.scorer import Scorer


class Affinities(StaticRule):
    def scorers(self, args: None, context: RuleContext) -> Sequence[Scorer]:
        affinities = context.spec.affinities
        return [context.masks.preferences(affinities)] if affinities else ()
