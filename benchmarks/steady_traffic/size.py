"""How large a workload is made."""

from dataclasses import dataclass

_LEAST_BATCHES = 4


@dataclass(frozen=True)
class Size:
    """`scale` multiplies everything. `growth` multiplies only the cell and its backlog, and leaves the traffic."""

    scale: float = 1.0
    growth: int = 1

    def growing(self, full: int, least: int = 2) -> int:
        return self.fixed(full, least) * self.growth

    def fixed(self, full: int, least: int = 1) -> int:
        return max(least, round(full * self.scale))

    def batches(self, full: int) -> int:
        return self.fixed(full, _LEAST_BATCHES)
