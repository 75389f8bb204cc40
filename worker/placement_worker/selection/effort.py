"""Rough costs of the ways to find a node, in microseconds. They decide which shortcut is taken, and never the node."""

from placement_worker.cluster.cluster import Cluster

WALK = 5.0  # the shortest one through a shared ranking
STEP = 0.25  # each further node on it
REPAIR = 1.5  # of one changed row, in any ranking
BUILD_ENTRY = 0.8  # for each node of a shared ranking


def scan_effort(cluster: Cluster, rules: int) -> float:
    """`rules` counts the scorers and filters that look tallies up."""
    return (cluster.tuning.scan_micros + len(cluster.nodes) / 300) * (1 + rules)


class Account:
    """What a ranking would have saved by now, had it been there and kept up with every change."""

    __slots__ = ("_generation", "saved")

    def __init__(self) -> None:
        self.saved = 0.0
        self._generation: int | None = None

    def add(self, effort: float, generation: int) -> float:
        changes = 0 if self._generation is None else generation - self._generation
        self._generation = generation
        self.saved = max(0.0, self.saved + effort - changes * REPAIR)
        return self.saved
