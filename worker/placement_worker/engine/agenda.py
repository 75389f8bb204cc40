"""Whose turn is to come, in this round and the next. Tasks are known here by their queue keys."""

from bisect import bisect_left
from operator import neg

BEFORE_ALL = -(2**120)
AFTER_ALL = 2**120


class Agenda:
    __slots__ = ("cursor", "next_round", "this_round")

    def __init__(self) -> None:
        self.cursor = AFTER_ALL  # the last turn taken; between rounds, all have had theirs
        self.this_round: list[int] = []  # last turn first, so that taking one is cheap
        self.next_round: list[int] = []

    @property
    def in_round(self) -> bool:
        return self.cursor != AFTER_ALL

    def begin_round(self) -> None:
        self.cursor = BEFORE_ALL
        self.this_round, self.next_round = self.next_round, []
        self.this_round.sort(reverse=True)

    def wake(self, key: int) -> None:
        if key > self.cursor:
            index = bisect_left(self.this_round, -key, key=neg)
            if index == len(self.this_round) or self.this_round[index] != key:
                self.this_round.insert(index, key)
        else:
            self.next_round.append(key)

    def wake_all(self, keys: list[int]) -> None:
        ahead = [key for key in keys if key > self.cursor]
        self.next_round += [key for key in keys if key <= self.cursor]
        if ahead:
            self.this_round += ahead
            self.this_round.sort(reverse=True)
