"""The time that the engine is given: the wall clock, made safe against its jumps."""

import time
from collections.abc import Callable

from placement_worker.events.model import SECOND

_SMALL_STEP = 2 * SECOND
_DOUBT = 60 * SECOND
_CATCH_DOWN_RATE = 0.9


def _wall() -> int:
    return time.time_ns() // 1000


def _steady() -> int:
    # Unlike the monotonic clock, this one counts the time that a machine spends suspended.
    return time.clock_gettime_ns(getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)) // 1000


class Clock:
    """Gives the engine a time that never runs backwards and never stands still.

    While it is ahead of the wall clock it runs a tenth slow. A big jump forward can't be taken back and would fail
    every waiting task, so it is believed only once it has lasted a minute.
    """

    def __init__(self, wall: Callable[[], int] = _wall, steady: Callable[[], int] = _steady) -> None:
        self._wall, self._steady = wall, steady
        self._now, self._read_at = wall(), steady()
        self._jumped_at: int | None = None

    def not_before(self, moment: int) -> int:
        """Go on from the last owner's time. Returns how far that is ahead of this clock."""
        ahead = max(0, moment - self.now())
        self._now += ahead
        return ahead

    def now(self) -> int:
        wall, steady = self._wall(), self._steady()
        elapsed, self._read_at = steady - self._read_at, steady
        if wall > self._now + elapsed + _SMALL_STEP:
            if self._jumped_at is None:
                self._jumped_at = steady
            if steady - self._jumped_at < _DOUBT:
                self._now += elapsed
                return self._now
        self._jumped_at = None
        self._now = max(wall, self._now + int(elapsed * _CATCH_DOWN_RATE))
        return self._now
