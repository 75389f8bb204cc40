"""Remembers the latest answers, since a gang that waits asks the same thing again and again."""

from collections.abc import Callable
from hashlib import sha256
from threading import Lock

from placement_worker.selection.packing.problem import Packing, Problem

_SEATS = 32_768  # in all the answers that are kept
_ENTRY = 32  # what an answer counts for besides its seats


class Memo:
    def __init__(self, solve: Callable[[Problem], Packing]) -> None:
        self._solve = solve
        self._answers: dict[bytes, Packing] = {}  # the least recently used first
        self._held = 0
        self._lock = Lock()  # engines on several threads share one memo

    def answer(self, problem: Problem) -> Packing:
        key = _digest(problem)
        with self._lock:
            if key in self._answers:
                self._answers[key] = packing = self._answers.pop(key)
                return packing
        packing = self._solve(problem)
        with self._lock:
            if key not in self._answers:
                self._answers[key] = packing
                self._held += _weight(packing)
            while self._held > _SEATS:
                self._held -= _weight(self._answers.pop(next(iter(self._answers))))
        return packing


def _weight(packing: Packing) -> int:
    return _ENTRY + len(packing.seats or ())


def _digest(problem: Problem) -> bytes:
    digest = sha256()
    for column in problem.needs, problem.counts, problem.room, problem.allowed:
        digest.update(repr(column.shape).encode())
        digest.update(column.tobytes())
    return digest.digest()
