"""How much of the cell an amount of use is, for one queue."""

from collections.abc import Mapping
from fractions import Fraction
from typing import TypeAlias

from placement_worker.events.model import Amounts

GUARANTEED, BORROWED = 0, 1

Use: TypeAlias = dict[str, int]
"""Amounts by resource, without zeros."""


def add_to(use: Use, amounts: Amounts, sign: int) -> None:
    for name, amount in amounts:
        if total := use.get(name, 0) + sign * amount:
            use[name] = total
        else:
            del use[name]


class Scale:
    """A level is one division of two integers, so equal fractions give equal floats, whatever the weights."""

    def __init__(self, guarantee: Use, capacity: Mapping[str, int], weight: Fraction) -> None:
        self.guarantee, self.capacity, self.weight = guarantee, capacity, weight
        self._factor = weight.denominator
        self._terms = [(name, guarantee.get(name, 0), amount * weight.numerator) for name, amount in capacity.items()]

    def level(self, use: Mapping[str, int], tier: int) -> float:
        if tier == GUARANTEED:
            return max([use.get(name, 0) / amount for name, amount in self.guarantee.items()])
        level = 0.0
        for name, guaranteed, divisor in self._terms:
            if (over := use.get(name, 0) - guaranteed) > 0 and (share := over * self._factor / divisor) > level:
                level = share
        return level
