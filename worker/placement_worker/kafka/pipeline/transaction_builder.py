"""One round: apply a batch of input, let the engine decide, and encode the result as one bounded transaction."""

import time
from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from placement_worker.engine import Driver, Hold, Output
from placement_worker.events.model import SECOND
from placement_worker.kafka.budgets import Budgets
from placement_worker.kafka.crash_points import CrashHook, CrashPoint
from placement_worker.kafka.io.broker_client import Partition
from placement_worker.kafka.io.transactional_producer import Outgoing, Transaction, TransactionalProducer
from placement_worker.kafka.pipeline.clock import Clock
from placement_worker.kafka.pipeline.headers import trace_headers
from placement_worker.kafka.pipeline.input_gate import InputGate
from placement_worker.kafka.pipeline.partition_reader import PartitionReader
from placement_worker.kafka.pipeline.quarantine import EngineFaultError, Position, Quarantine
from placement_worker.kafka.pipeline.router import Router
from placement_worker.kafka.pipeline.time_slice import TimeSlice
from placement_worker.kafka.settings import Topics
from placement_worker.observe.observer import Observer, RoundReport
from placement_worker.observe.troubles import Troubles

_INPUT_POLL_SECONDS = 0.1  # a fetch that brings nothing wakes nobody, but it may let a lease lapse


class BuiltTransaction(NamedTuple):
    """A transaction that is ready to commit, with the input offsets that it covers."""

    transaction: Transaction
    offsets: dict[Partition, int]
    report: RoundReport


class TransactionBuilder:
    """Runs one round of the engine on the next input, and packs its output into one transaction."""

    def __init__(
        self,
        driver: Driver,
        inputs: InputGate,
        router: Router,
        topics: Topics,
        shard: int,
        clock: Clock,
        quarantine: Quarantine,
        time_slice: TimeSlice,
        troubles: Troubles,
        budgets: Budgets,
        crash_hook: CrashHook,
    ) -> None:
        self._driver, self._inputs, self._router = driver, inputs, router
        self._shard, self._clock, self._quarantine = shard, clock, quarantine
        self._budgets, self._crash_hook = budgets, crash_hook
        self._decisions, self._state = Partition(topics.decisions, shard), Partition(topics.state, shard)
        self._built_up_to: dict[Partition, int] = {}
        self._slice, self._troubles = time_slice, troubles
        self._ends_at = self._applied_at = 0.0
        self._busy_since: dict[str, float] = {}

    @property
    def backlogged(self) -> bool:
        """Whether there is a full round of work, so that waiting would not make the next one any larger."""
        inputs, full = self._inputs, self._budgets.transaction_records
        return self._driver.busy or (inputs.ready and any(reader.buffered >= full for reader in inputs.readers))

    def seconds_to_next(self) -> float | None:
        """When a round has work: 0 if now, None if only input can bring any."""
        if self._driver.busy or self._inputs.ready or self._inputs.positions != self._built_up_to:
            return 0
        self._driver.hold = self._inputs.hold
        self._note_input_time()
        waits = [] if (wake_at := self._driver.wake_at) is None else [max(0, wake_at - self._clock.now()) / SECOND]
        if self._driver.engine.awaiting_input:
            waits.append(_INPUT_POLL_SECONDS)
        return min(waits, default=None)

    def _note_input_time(self) -> None:
        now = self._clock.now()
        self._driver.set_input_time(round(max(0, now - self._inputs.seconds_behind * SECOND)))

    async def build(self, producer: TransactionalProducer, observer: Observer) -> BuiltTransaction | None:
        """None if there is nothing to commit."""
        now = self._clock.now()
        report = RoundReport(self._shard, time.time_ns())
        self._slice.begin()
        self._ends_at = time.monotonic() + self._budgets.phase_seconds
        self._driver.hold = hold = self._inputs.hold
        last = None
        if self._quarantine.isolating(self._inputs.positions):
            self._driver.hold = Hold.EXPIRY if hold is Hold.ROUNDS else hold  # each event must have its round
            last = self._apply_one(now, report)
        elif self._takes_input():
            self._applied_at = time.monotonic()
            await self._apply(now, report)
            self._driver.hold = self._inputs.hold
        self._note_input_time()
        self._crash_hook(CrashPoint.APPLIED)
        report.applied_ns, self._ends_at = time.time_ns(), time.monotonic() + self._budgets.phase_seconds
        try:
            await self._decide(now)
            report.output = output = self._driver.take()
            encoded = list(map(msgspec.json.encode, output.decisions))
        except Exception as error:
            raise self._blame(error, report, last) from error
        self._note_long_rounds()
        positions = self._inputs.positions
        if not (encoded or output.changes or positions != self._built_up_to):
            return None
        self._built_up_to = positions
        is_quiet = report.records and not (encoded or output.changes or self._router.outgoing or self._driver.hold)
        self._inputs.pace_nodes(self._budgets.quiet_seconds if is_quiet else 0)
        report.decided_ns, report.waiting, report.lag = time.time_ns(), self._driver.engine.waiting, self._inputs.lag
        observer.decided(report)
        self._crash_hook(CrashPoint.DECIDED)
        transaction = producer.begin()
        await self._slice.yield_if_due()
        transaction.add(self._decisions, _decision_records(output, encoded))
        await self._slice.yield_if_due()
        no_headers = trace_headers(None)
        transaction.add(self._state, ((key, value, no_headers) for key, value in output.changes))
        transaction.add(self._state, self._router.forwarder.forget_passed(positions))
        transaction.add(self._state, [self._inputs.progress_record(positions)])
        while self._router.outgoing:
            transaction.add(*self._router.outgoing.popitem())
        self._crash_hook(CrashPoint.BUILT)
        return BuiltTransaction(transaction, positions, report)

    def _takes_input(self) -> bool:
        """While a round lasts, input is let in only now and then, so that most of a flood stays in Kafka."""
        if not self._driver.busy:
            return True
        return time.monotonic() - self._applied_at >= self._budgets.phase_seconds and not self._driver.is_repeating

    async def _apply(self, now: int, report: RoundReport) -> None:
        for reader in self._inputs.readers:
            left = self._budgets.transaction_records if self._inputs.may_apply(reader) else 0
            while left > 0 and reader.ready and not self._driver.blocked:
                left -= self._take(reader, min(left, self._budgets.slice_size), now, report)
                if self._driver.blocked:
                    await self._finish_eviction(now, report)
                if report.input_bytes >= self._budgets.transaction_input_bytes or self._full:
                    break
                await self._slice.yield_if_due()

    def _apply_one(self, now: int, report: RoundReport) -> Position | None:
        """Only when nothing else is due, so that a failure of the round is this event's."""
        for reader in self._inputs.readers:
            if reader.ready and self._inputs.may_apply(reader) and not self._driver.is_due(now):
                records = reader.peek(1)
                self._take(reader, 1, now, report)
                return (reader.source, records[0].offset) if records else None
        return None

    def _take(self, reader: PartitionReader, limit: int, now: int, report: RoundReport) -> int:
        count = self._router.route(reader.source, reader.peek(limit), now, report)
        reader.advance(count)
        return count

    async def _finish_eviction(self, now: int, report: RoundReport) -> None:
        try:
            while self._driver.blocked and not self._full:
                await self._step(now)
        except Exception as error:
            raise self._blame(error, report, None) from error

    async def _decide(self, now: int) -> None:
        await self._step(now)
        while self._driver.busy and not self._full:
            await self._step(now)

    async def _step(self, now: int) -> None:
        await self._slice.yield_if_due()
        self._driver.step(now)

    @property
    def _full(self) -> bool:
        return self._driver.full or time.monotonic() > self._ends_at

    def _note_long_rounds(self) -> None:
        now, before = time.monotonic(), self._busy_since
        self._busy_since = {
            cell.state.name: before.get(cell.state.name, now) for cell in self._driver.engine.unfinished
        }
        for name in before.keys() - self._busy_since.keys():
            self._troubles.clear("long_round", name)
        for name, since in self._busy_since.items():
            if now - since > self._budgets.long_round_seconds:
                cause = f"cell {name!r} has been working through its waiting tasks for {now - since:.0f} s"
                self._troubles.report("long_round", cause, name)

    def _blame(self, error: Exception, report: RoundReport, only_event: Position | None) -> EngineFaultError:
        if only_event is not None and only_event not in self._quarantine.poisoned:
            self._quarantine.add_event(only_event, error)
        else:
            batch_end = self._inputs.positions if report.records else None
            self._quarantine.round_failed(self._driver.engine.active_cell, batch_end, error)
        return EngineFaultError()


def _decision_records(output: Output, encoded: list[bytes]) -> Iterator[Outgoing]:
    keys = [decision.cell.encode() for decision in output.decisions]
    headers = [trace_headers(None)] * len(keys)
    for index, (trace, _) in output.traces.items():
        headers[index] = trace_headers(trace)
    return zip(keys, encoded, headers, strict=True)
