"""Sharing the event loop, which carries the heartbeats, the commit in flight and the other shards."""

import asyncio
from time import monotonic

_TURN_SECONDS = 0.002
_OVERDUE_SECONDS = 0.01


class TimeSlice:
    def __init__(self) -> None:
        self._began = 0.0

    def begin(self) -> None:
        self._began = monotonic()

    def is_overdue(self) -> bool:
        """For loops that count their work, and may meet a piece that takes far longer than most."""
        return monotonic() - self._began > _OVERDUE_SECONDS

    async def yield_if_due(self) -> None:
        if monotonic() - self._began > _TURN_SECONDS:
            await asyncio.sleep(0)
            self.begin()
