"""Strategies: the last rank, and the choice of GPUs on the node that wins."""

from collections.abc import Sequence
from typing import Protocol

from placement_worker.cluster import gpus
from placement_worker.cluster.cluster import Cluster
from placement_worker.events.model import Strategy
from placement_worker.rules.ranks import Costs, Rank


class StrategyRank(Rank, Protocol):
    favours_room: bool
    """Its costs are the same for every need, and the node that wins is one with much room."""

    def devices(self, row: int, free: Sequence[int], need: int) -> tuple[int, ...]:
        """The GPUs to use, given the room on each. The need fits."""


class _ByUsage(Costs):
    def devices(self, row: int, free: Sequence[int], need: int) -> tuple[int, ...]:
        return gpus.tightest(free, need)


class Fair(_ByUsage):
    favours_room = True

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster.load)


class Binpack(_ByUsage):
    favours_room = False

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster.vacancy)


def strategy_rank(name: Strategy, cluster: Cluster) -> StrategyRank:
    return Fair(cluster) if name == "fair" else Binpack(cluster)
