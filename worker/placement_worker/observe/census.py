"""The size and use of every cell that this worker holds, read only when somebody asks."""

import asyncio
import time
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from placement_worker.cluster.cluster import Cluster
from placement_worker.engine import Engine
from placement_worker.engine.query.view import CellView
from placement_worker.observe.observer import NotServingError, WorkerView
from placement_worker.observe.queue_metrics import QueueFigures, reportable
from placement_worker.observe.queues import has_queues
from placement_worker.observe.waits import OTHER, Waits, read_waits

_FRESH_SECONDS = 0.25
_PATIENCE_SECONDS = 2.0  # a partition that takes longer keeps its last figures
_WORK_SECONDS = 0.01  # for each partition; the cells that don't get a turn are first next time
_QUEUES_WORK_SECONDS = 0.05  # likewise, and apart, so that many queues don't make the other figures stale
_QUEUES_SHARE_OF_TIME = 0.02  # reading a cell's queues takes a pass over its waiting tasks
_NO_QUEUES = 0.0, QueueFigures()
_WAITS_WORK_SECONDS = 0.02  # likewise
_WAITS_SHARE_OF_TIME = 0.01

NODE_STATES = "ready", "cordoned", "draining", "silent", "lost", "down"


class Figures(NamedTuple):
    nodes: int
    placed: int
    waiting: int
    usage: dict[str, tuple[int, int]]  # used and capacity in thousandths, the most widely listed resource first
    queues: QueueFigures = _NO_QUEUES[1]
    silent: int = 0
    lost: int = 0
    draining: int = 0
    disrupted: int = 0
    stopping: int = 0
    node_states: Mapping[str, int] = {}  # each node is in one
    waits: Waits = Waits()


class _Reading(NamedTuple):
    """The figures that take a pass over a cell's nodes."""

    at: float
    usage: dict[str, tuple[int, int]]
    silent: int = 0
    lost: int = 0
    draining: int = 0
    disrupted: int = 0
    stopping: int = 0
    node_states: Mapping[str, int] = {}


class Census:
    def __init__(self, worker: WorkerView) -> None:
        self._worker = worker
        self._readings: dict[str, _Reading] = {}  # by cell
        self._queues: dict[str, tuple[float, QueueFigures]] = {}  # by cell, with the time until which they are kept
        self._waits: dict[str, tuple[float, Waits]] = {}  # likewise
        self._partitions: dict[int, dict[str, Figures]] = {}
        self._taken_at = {False: 0.0, True: 0.0}  # without the waits, and with them
        self._taking = asyncio.Lock()

    async def take(self, with_waits: bool = False) -> dict[str, Figures]:
        """Only the metrics need the waits, so the page's list of cells doesn't pay for them."""
        async with self._taking:
            held = [status.partition for status in self._worker.partitions()]
            if time.monotonic() - self._taken_at[with_waits] > _FRESH_SECONDS:
                await asyncio.gather(*(self._visit(partition, with_waits) for partition in held))
                self._taken_at[False] = self._taken_at[with_waits] = time.monotonic()
            self._partitions = {partition: self._partitions.get(partition, {}) for partition in held}
            cells = {name: figures for found in self._partitions.values() for name, figures in found.items()}
            self._readings = {name: each for name, each in self._readings.items() if name in cells}
            self._queues = {name: queues for name, queues in self._queues.items() if name in cells}
            self._waits = {name: waits for name, waits in self._waits.items() if name in cells}
            return cells

    async def _visit(self, partition: int, with_waits: bool) -> None:
        with suppress(NotServingError, TimeoutError):
            async with asyncio.timeout(_PATIENCE_SECONDS):
                await self._worker.read(partition, partial(self._count, partition, with_waits))

    def _count(self, partition: int, with_waits: bool, engine: Engine) -> None:
        readings, never = self._readings, _Reading(0.0, {})
        stalest_first = sorted(engine.cells, key=lambda name: readings.get(name, never).at)
        deadline = time.monotonic() + _WORK_SECONDS
        for name in stalest_first:
            readings[name] = _read(CellView(engine.cells[name]))
            if time.monotonic() > deadline:
                break
        self._read_queues(engine)
        if with_waits:
            self._read_waits(engine)
        found = self._partitions[partition] = {}
        for name, cell in engine.cells.items():
            if cell.state.is_unused:
                continue
            cluster = cell.state.cluster
            counts = len(cluster.nodes), len(cluster.placed), len(cell.state.queue.waiting)
            read, queues = readings.get(name, never), self._queues.get(name, _NO_QUEUES)[1]
            more = read.silent, read.lost, read.draining, read.disrupted, read.stopping, read.node_states
            waits = self._waits_of(name, len(cell.state.queue.waiting))
            found[name] = Figures._make((*counts, read.usage, queues, *more, waits))

    def _waits_of(self, name: str, waiting: int) -> Waits:
        if not waiting:
            self._waits.pop(name, None)
            return Waits()
        return self._waits[name][1] if name in self._waits else Waits({OTHER: waiting})

    def _read_waits(self, engine: Engine) -> None:
        names = (name for name, cell in engine.cells.items() if cell.state.queue.waiting)
        now = time.monotonic()
        for kept_until, name in sorted((self._waits[name][0] if name in self._waits else 0, name) for name in names):
            if kept_until > now:
                break
            began = time.thread_time()
            waits = read_waits(CellView(engine.cells[name]), time.time_ns() // 1000)
            self._waits[name] = time.monotonic() + (time.thread_time() - began) / _WAITS_SHARE_OF_TIME, waits
            if time.monotonic() > now + _WAITS_WORK_SECONDS:
                break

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


def _read(view: CellView) -> _Reading:
    cluster, summary = view.state.cluster, view.summary()
    usage = dict(sorted(cluster.usage().items(), key=lambda item: -cluster.listed[item[0]]))
    counts = summary.silent, summary.lost, summary.draining, summary.disrupted, summary.stopping
    return _Reading(time.monotonic(), usage, *counts, _node_states(cluster, summary.node_states["down"], summary.lost))


def _node_states(cluster: Cluster, not_up: int, lost: int) -> Mapping[str, int]:
    """A node's health goes before the state that was sent."""
    closed = map(cluster.node_at, np.flatnonzero(cluster.up & ~cluster.schedulable).tolist())
    states = Counter[str]("silent" if node.health == "silent" else node.state for node in closed)
    states.update(lost=lost, down=not_up - lost)
    states["ready"] += len(cluster.nodes) - states.total()
    return states
