"""The size and use of every cell that this worker holds, read only when somebody asks."""

import asyncio
import time
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from placement_worker.engine import Engine
from placement_worker.engine.query.view import CellView
from placement_worker.engine.state.cell_state import CellState
from placement_worker.observe.observer import NotServingError, WorkerView
from placement_worker.observe.queue_metrics import QueueFigures, reportable
from placement_worker.observe.queues import has_queues

_FRESH_SECONDS = 0.25
_PATIENCE_SECONDS = 2.0  # a partition that takes longer keeps its last figures
_WORK_SECONDS = 0.01  # for each partition; the cells that don't get a turn are first next time
_QUEUES_WORK_SECONDS = 0.05  # likewise, and apart, so that many queues don't make the other figures stale
_QUEUES_SHARE_OF_TIME = 0.02  # reading a cell's queues takes a pass over its waiting tasks
_NO_QUEUES = 0.0, QueueFigures()


class Figures(NamedTuple):
    nodes: int
    placed: int
    waiting: int
    usage: dict[str, tuple[int, int]]  # used and capacity in thousandths, the most widely listed resource first
    queues: QueueFigures = _NO_QUEUES[1]


class Census:
    def __init__(self, worker: WorkerView) -> None:
        self._worker = worker
        self._usage: dict[str, tuple[float, dict[str, tuple[int, int]]]] = {}  # by cell, with the time of reading
        self._queues: dict[str, tuple[float, QueueFigures]] = {}  # by cell, with the time until which they are kept
        self._partitions: dict[int, dict[str, Figures]] = {}
        self._taken_at = 0.0
        self._taking = asyncio.Lock()

    async def take(self) -> dict[str, Figures]:
        async with self._taking:
            held = [status.partition for status in self._worker.partitions()]
            if time.monotonic() - self._taken_at > _FRESH_SECONDS:
                await asyncio.gather(*map(self._visit, held))
                self._taken_at = time.monotonic()
            self._partitions = {partition: self._partitions.get(partition, {}) for partition in held}
            cells = {name: figures for found in self._partitions.values() for name, figures in found.items()}
            self._usage = {name: usage for name, usage in self._usage.items() if name in cells}
            self._queues = {name: queues for name, queues in self._queues.items() if name in cells}
            return cells

    async def _visit(self, partition: int) -> None:
        with suppress(NotServingError, TimeoutError):
            async with asyncio.timeout(_PATIENCE_SECONDS):
                await self._worker.read(partition, partial(self._count, partition))

    def _count(self, partition: int, engine: Engine) -> None:
        usage, never = self._usage, (0.0, dict[str, tuple[int, int]]())
        stalest_first = sorted(engine.cells, key=lambda name: usage.get(name, never)[0])
        deadline = time.monotonic() + _WORK_SECONDS
        for name in stalest_first:
            usage[name] = time.monotonic(), _usage(engine.cells[name].state)
            if time.monotonic() > deadline:
                break
        self._read_queues(engine)
        found = self._partitions[partition] = {}
        for name, cell in engine.cells.items():
            cluster = cell.state.cluster
            counts = len(cluster.nodes), len(cluster.placed), len(cell.state.queue.waiting)
            found[name] = Figures(*counts, usage.get(name, never)[1], self._queues.get(name, _NO_QUEUES)[1])

    def _read_queues(self, engine: Engine) -> None:
        shared = {name for name, cell in engine.cells.items() if has_queues(cell.state)}
        for name in engine.cells.keys() - shared:
            self._queues.pop(name, None)
        now = time.monotonic()
        for kept_until, name in sorted((self._queues.get(name, _NO_QUEUES)[0], name) for name in shared):
            if kept_until > now or time.monotonic() > now + _QUEUES_WORK_SECONDS:
                break
            began = time.thread_time()
            figures = reportable(CellView(engine.cells[name]).queues(time.time_ns() // 1000))
            self._queues[name] = time.monotonic() + (time.thread_time() - began) / _QUEUES_SHARE_OF_TIME, figures


def _usage(state: CellState) -> dict[str, tuple[int, int]]:
    listed = state.cluster.listed
    return dict(sorted(state.cluster.usage().items(), key=lambda item: -listed[item[0]]))
