"""Strategies: the last rank, and the choice of GPUs on the node that wins."""

from collections.abc import Callable, Sequence
from typing import Protocol

from placement_worker.cluster import gpus
from placement_worker.cluster.cluster import Cluster
from placement_worker.events.model import Amounts, Strategy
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


def usage_ranks(name: Strategy, cluster: Cluster) -> Callable[[Amounts], StrategyRank]:
    """`fair` and `binpack` have one rank for all needs."""
    rank = Fair(cluster) if name == "fair" else Binpack(cluster)
    return lambda needs: rank
