"""The life of one engine and one producer: rounds and their commits, until anything fails."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from placement_worker.engine import Driver, Engine
from placement_worker.kafka.budgets import Budgets
from placement_worker.kafka.concurrency import run_together
from placement_worker.kafka.crash_points import CrashHook, CrashPoint
from placement_worker.kafka.io.transactional_producer import TransactionalProducer
from placement_worker.kafka.pipeline.group_offsets import GroupOffsets
from placement_worker.kafka.pipeline.input_gate import InputGate
from placement_worker.kafka.pipeline.transaction_builder import BuiltTransaction, TransactionBuilder
from placement_worker.observe.observer import NotServingError, Observer

T = TypeVar("T")

_LONGEST_SLEEP_SECONDS = 10.0  # so that a corrected clock is noticed


class ShardProcessor:
    """Builds and commits one transaction after another, and answers queries between them."""

    def __init__(
        self,
        driver: Driver,
        inputs: InputGate,
        builder: TransactionBuilder,
        producer: TransactionalProducer,
        group: GroupOffsets,
        observer: Observer,
        budgets: Budgets,
        crash_hook: CrashHook,
    ) -> None:
        self._budgets = budgets
        self.inputs = inputs
        self.commits = 0
        self.state_records = 0  # restored or written
        self._driver, self._builder, self._producer = driver, builder, producer
        self._group, self._observer, self._crash_hook = group, observer, crash_hook
        self._committing: asyncio.Task[None] | None = None
        self._queries: list[tuple[Callable[[Engine], Any], asyncio.Future[Any]]] = []

    async def read(self, look: Callable[[Engine], T]) -> T:
        """Call `look` between transactions, at a moment when the engine equals the committed state."""
        result: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._queries.append((look, result))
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
            if self._queries or not self._builder.backlogged:
                await self._await_commit()
            if self._queries and not self._driver.blocked:
                self._answer_queries()
            if (delay := self._builder.seconds_to_next()) != 0:
                await self._sleep(delay)
            elif built := await self._builder.build(self._producer, self._observer):
                await self._await_commit()
                self._committing = asyncio.create_task(self._commit(built))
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

    async def _commit(self, built: BuiltTransaction) -> None:
        built.report.commit_ns = time.time_ns()
        await self._producer.commit(built.transaction)
        built.report.committed_ns = time.time_ns()
        self.commits += 1
        self.state_records += len(built.report.output.changes)
        self._group.report(built.offsets)
        self._observer.committed(built.report)
        self._crash_hook(CrashPoint.REPORTED)

    async def _await_commit(self) -> None:
        if self._committing:
            await asyncio.shield(self._committing)
            self._committing = None

    def _answer_queries(self) -> None:
        queries, self._queries = self._queries, []
        for look, result in queries:
            if not result.done():
                try:
                    result.set_result(look(self._driver.engine))
                except Exception as error:
                    result.set_exception(error)

    async def _finish(self) -> None:
        """Let a commit in flight end, so that it doesn't hold up consumers until the next owner starts."""
        try:
            if self._committing:
                with suppress(Exception):
                    await asyncio.wait_for(self._committing, self._budgets.last_commit_seconds)
        finally:
            for _, result in self._queries:
                if not result.done():
                    result.set_exception(NotServingError("the partition is being restored or handed over"))
