"""One stretch of work by the active bridge: from a comparison of the cluster with the cell, until a stream breaks."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Coroutine, Iterable

from placement_worker.bridge.api import Api
from placement_worker.bridge.core.reconciler import Reconciler
from placement_worker.bridge.core.resuming import resume
from placement_worker.bridge.lease import Lease
from placement_worker.bridge.metrics import Metrics
from placement_worker.bridge.watches import KINDS, Change, Watch
from placement_worker.bridge.writer import Writer
from placement_worker.client import Client, DecisionStream, UnavailableError
from placement_worker.events.model import InputEvent
from placement_worker.wire.encode import to_wire

log = logging.getLogger(__name__)

_LANES = {"bind": 32, "chore": 8, "report": 8}  # calls at a time
_REPORTS_BESIDE_BINDINGS = 1
_EVENTS_A_SEND = 1000
_TICK_SECONDS = 0.1
_WORKER_SECONDS = 30
_LAST_CALLS_SECONDS = 5


class Session:
    def __init__(self, api: Api, client: Client, lease: Lease, reconciler: Reconciler, metrics: Metrics) -> None:
        self._client, self._lease, self._reconciler, self._metrics = client, lease, reconciler, metrics
        self._writer = Writer(api, lease, reconciler, metrics)
        self._watches = [Watch(api, kind) for kind in KINDS]
        self._inbox: list[Change] = []
        self._outbox: deque[InputEvent] = deque()
        self._stirred, self._to_send = asyncio.Event(), asyncio.Event()
        self._calls: dict[str, set[asyncio.Task[None]]] = {lane: set() for lane in _LANES}
        self.is_in_step = False
        # It changes nothing. At the head of a send it keeps node events on the tasks topic, so that all stay in order.
        self._barrier = {"type": "task.release", "cell": reconciler.cell, "task": "kubernetes:barrier"}

    async def run(self) -> None:
        """It ends only by raising."""
        cell = self._reconciler.cell
        try:
            async with self._client.decisions(cell, start="latest") as stream, asyncio.TaskGroup() as group:
                await self._wait_for_earlier_events()
                copy = await self._client.load(cell)
                listed = []
                for watch in self._watches:
                    listed += await watch.list()
                    group.create_task(watch.follow(self._receive))
                # In a thread, so that the Lease is renewed meanwhile.
                events, seq = await asyncio.to_thread(resume, self._reconciler, listed, copy, time.time())
                del copy, listed
                self._announce(len(events))
                self._outbox += events
                for routine in (self._follow(stream, seq), self._send(), self._dispatch(), self._tick()):
                    group.create_task(routine)
        finally:
            self.is_in_step = False
            await self._end_calls()

    async def _wait_for_earlier_events(self) -> None:
        """Those of the last active bridge may still be on their way."""
        try:
            async with asyncio.timeout(_WORKER_SECONDS):
                await (await self._client.submit(self._barrier))[0]
        except TimeoutError:
            raise UnavailableError(f"no worker has answered in {_WORKER_SECONDS} s") from None

    def _announce(self, events: int) -> None:
        books = self._reconciler.books
        self.is_in_step = True
        self._metrics.resyncs.inc()
        sizes = {"nodes": len(books.nodes), "pods": len(books.records), "events": events}
        log.info("compared the cluster with the cell", extra={"cell": self._reconciler.cell, **sizes})

    def _receive(self, changes: Iterable[Change]) -> None:
        self._inbox += changes
        self._stirred.set()

    async def _follow(self, stream: DecisionStream, after_seq: int) -> None:
        async for delivery in stream:
            if delivery.decision.seq > after_seq:
                self._reconciler.hear(delivery.decision, time.time())
                self._stirred.set()

    async def _send(self) -> None:
        while await self._to_send.wait():
            self._to_send.clear()
            while self._outbox:
                events = [to_wire(self._outbox.popleft()) for _ in range(min(len(self._outbox), _EVENTS_A_SEND))]
                self._lease.check()
                await self._client.send(*([self._barrier] if events[0]["type"].startswith("node.") else []), *events)

    async def _tick(self) -> None:
        while True:
            self._reconciler.advance(time.time())
            self._stirred.set()
            self._metrics.unbound.set(len(self._reconciler.gate.assignments.of))
            await asyncio.sleep(_TICK_SECONDS)

    async def _dispatch(self) -> None:
        gate, books = self._reconciler.gate, self._reconciler.books
        while await self._stirred.wait():
            self._stirred.clear()
            for calls in self._calls.values():
                for call in [each for each in calls if each.done()]:
                    calls.remove(call)
                    call.result()
            self._settle()
            # Without every watch, another scheduler may have taken the room unseen.
            if all(watch.is_current for watch in self._watches):
                while self._has_room("bind") and (assignment := gate.next_binding(time.time())):
                    self._start("bind", self._writer.bind(assignment))
                self._settle()
            while books.chores and self._has_room("chore"):
                self._start("chore", self._writer.do(*books.chores.pop()))
            most = _REPORTS_BESIDE_BINDINGS if gate.turns else None
            while books.reports and self._has_room("report", most):
                self._start("report", self._writer.do(*books.reports.pop()))
            self._metrics.recalls.inc(gate.recalls)
            gate.recalls = 0

    def _settle(self) -> None:
        changes, self._inbox = self._inbox, []
        for seen, is_gone in changes:
            self._reconciler.observe(seen, is_gone)
        self._outbox += self._reconciler.settle(time.time())
        if self._outbox:
            self._to_send.set()

    def _has_room(self, lane: str, most: int | None = None) -> bool:
        return len(self._calls[lane]) < (most or _LANES[lane])

    def _start(self, lane: str, call: Coroutine[None, None, None]) -> None:
        task = asyncio.create_task(call)
        task.add_done_callback(lambda _: self._stirred.set())
        self._calls[lane].add(task)

    async def _end_calls(self) -> None:
        """A binding that is cut off may still land, after the next session has listed the pods."""
        if calls := set().union(*self._calls.values()):
            try:
                await asyncio.wait(calls, timeout=_LAST_CALLS_SECONDS)
            finally:
                for call in calls:
                    call.cancel()
                await asyncio.gather(*calls, return_exceptions=True)
