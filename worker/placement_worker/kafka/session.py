"""The life of one engine and one producer: rounds and their commits, until anything fails."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any, TypeVar

from placement_worker.engine import Engine
from placement_worker.kafka.group import Group
from placement_worker.kafka.inputs import Inputs
from placement_worker.kafka.producer import Producer
from placement_worker.kafka.rounds import Rounds, Sealed
from placement_worker.observe.observer import NotServingError, Observer

T = TypeVar("T")

_LAST_COMMIT_SECONDS = 2.0
_LONGEST_SLEEP_SECONDS = 10.0  # so that a corrected clock is noticed


class Session:
    def __init__(
        self, engine: Engine, inputs: Inputs, rounds: Rounds, producer: Producer, group: Group, observer: Observer
    ) -> None:
        self.inputs = inputs
        self.commits = 0
        self.state_records = 0  # restored or written
        self._engine, self._rounds, self._producer = engine, rounds, producer
        self._group, self._observer = group, observer
        self._committing: asyncio.Task[None] | None = None
        self._readers: list[tuple[Callable[[Engine], Any], asyncio.Future[Any]]] = []

    async def read(self, look: Callable[[Engine], T]) -> T:
        """Call `look` between rounds, at a moment when the engine equals the committed state."""
        result: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._readers.append((look, result))
        self.inputs.wake.set()
        return await result

    async def run(self) -> None:
        """Ends only by an exception, after which the engine may be ahead of the log."""
        try:
            await run_together(self._serve(), *self.inputs.routines())
        finally:
            await self._finish()

    async def _serve(self) -> None:
        while True:
            # A full round is worked out during the last one's commit. A smaller one waits for it, and grows.
            if self._readers or not self._rounds.backlogged:
                await self._settle()
            if self._readers and not self._engine.busy:
                self._answer_readers()
            if (delay := self._rounds.seconds_to_next()) != 0:
                await self._sleep(delay)
            elif sealed := await self._rounds.run(self._producer, self._observer):
                await self._settle()
                self._committing = asyncio.create_task(self._commit(sealed))
            else:
                await asyncio.sleep(0)

    async def _sleep(self, seconds: float | None) -> None:
        wake = self.inputs.wake
        timer = asyncio.get_running_loop().call_later(
            min(seconds or _LONGEST_SLEEP_SECONDS, _LONGEST_SLEEP_SECONDS), wake.set
        )
        try:
            await wake.wait()
            wake.clear()
        finally:
            timer.cancel()

    async def _commit(self, sealed: Sealed) -> None:
        sealed.report.commit_ns = time.time_ns()
        await self._producer.commit(sealed.transaction)
        sealed.report.committed_ns = time.time_ns()
        self.commits += 1
        self.state_records += len(sealed.report.output.changes)
        self._group.report(sealed.offsets)
        self._observer.committed(sealed.report)

    async def _settle(self) -> None:
        if self._committing:
            await asyncio.shield(self._committing)
            self._committing = None

    def _answer_readers(self) -> None:
        readers, self._readers = self._readers, []
        for look, result in readers:
            if not result.done():
                try:
                    result.set_result(look(self._engine))
                except Exception as error:
                    result.set_exception(error)

    async def _finish(self) -> None:
        """Let a commit in flight end, so that it doesn't hold up readers until the next owner starts."""
        try:
            if self._committing:
                with suppress(Exception):
                    await asyncio.wait_for(self._committing, _LAST_COMMIT_SECONDS)
        finally:
            for _, result in self._readers:
                if not result.done():
                    result.set_exception(NotServingError("the partition is being restored or handed over"))


async def run_together(*routines: Coroutine[None, None, None]) -> None:
    """Run them until all have ended or one raises; then cancel the rest and raise that exception."""
    tasks = [asyncio.create_task(routine) for routine in routines]
    try:
        await asyncio.gather(*tasks)
    finally:
        await cancel(*tasks)


async def cancel(*tasks: asyncio.Task[None]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
