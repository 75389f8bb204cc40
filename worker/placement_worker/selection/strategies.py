"""Strategies: the last scorer, and the choice of GPUs on the node that wins."""

from collections.abc import Callable, Sequence

from placement_worker.cluster import gpus
from placement_worker.cluster.cluster import Cluster
from placement_worker.events.model import Amounts, Strategy
from placement_worker.rules.filter import Scope
from placement_worker.rules.scorer import Costs, Scorer


class StrategyScorer(Scorer):
    scope = Scope.NODE
    favours_room = False
    """Its costs are the same for every need, and the node that wins is one with much room."""

    def devices(self, row: int, free: Sequence[int], need: int) -> tuple[int, ...]:
        """The GPUs to use, given the room on each. The need fits."""
        return gpus.tightest(free, need)


class Fair(Costs, StrategyScorer):
    favours_room = True

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster.load)


class Binpack(Costs, StrategyScorer):
    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster.vacancy)


def usage_scorers(name: Strategy, cluster: Cluster) -> Callable[[Amounts], StrategyScorer]:
    """`fair` and `binpack` have one scorer for all needs."""
    scorer = Fair(cluster) if name == "fair" else Binpack(cluster)
    return lambda needs: scorer
