"""The engine inside another program, with no Kafka. `placement_worker` exports it."""

import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from types import MappingProxyType
from typing import Any

import msgspec

from placement_worker.engine import Config, Driver, Engine
from placement_worker.engine.query.facts import Blocker, CellInfo, NodeInfo, QueueInfo, TaskInfo, Why
from placement_worker.engine.query.tasks import TaskFilter
from placement_worker.engine.query.view import CellView, cell_names, empty_view, view_of
from placement_worker.engine.store.export import export_cell
from placement_worker.events.decisions import AnyDecision, EventRejected
from placement_worker.events.model import DEFAULT_CELL, Policy, PolicyUpdate, TaskRef
from placement_worker.events.rejection import Rejection
from placement_worker.planning.question import Question, read_requests, read_templates
from placement_worker.planning.result import Goal, PlanResult
from placement_worker.wire.decode import decode, try_decode
from placement_worker.wire.given import GivenEvent, to_json

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


@dataclass(frozen=True, slots=True)
class Snapshot:
    """A copy of one cell. Later steps don't change it."""

    version: int
    """Rises with every change to the cell. It is the counter that decisions carry as `snapshot`."""
    summary: CellInfo
    nodes: Mapping[str, NodeInfo]
    """In id order."""
    ranked_nodes: tuple[NodeInfo, ...]
    """As the cell's strategy ranks them for a task that needs nothing. Those closed to such a task come last."""
    placed: Mapping[str, TaskInfo]
    waiting: Mapping[str, TaskInfo]
    """In queue order. A task is in `placed` too while a later attempt waits to replace it."""
    stopping: tuple[TaskRef, ...] = ()
    """The attempts that were evicted, and are not released yet."""


class EmbeddedEngine:
    """Events in, decisions out, by the same rules as the worker. It lives in memory, and is not thread-safe."""

    def __init__(self, policy: Mapping[str, Any] | None = None) -> None:
        """`policy` has fields of a `policy.update`, as the defaults of every cell. Raises ValueError if it is wrong."""
        try:
            update = decode(to_json({**(policy or {}), "type": "policy.update"}))
        except Rejection as rejection:
            raise ValueError(f"policy: {rejection.message}") from None
        assert isinstance(update, PolicyUpdate)
        self._engine = Engine(Config(Policy(**update.changes)))
        self._driver = Driver(self._engine)
        self._now = 0

    @classmethod
    def _restored(cls, engine: Engine) -> "EmbeddedEngine":
        """For `Client.load`."""
        embedded = cls()
        embedded._engine, embedded._driver = engine, Driver(engine)
        embedded._now = max(_micros(None), engine.latest_time)
        embedded._driver.finish_node_events()
        embedded._driver.take()
        return embedded

    def step(self, events: Iterable[GivenEvent] = (), now: datetime | None = None) -> list[AnyDecision | EventRejected]:
        """Apply the events as one batch, then run the rounds that are due.

        `now` defaults to the system's time, and counts as the last step's if it is earlier. A bad event changes nothing
        and gives an `EventRejected`, whose `source["line"]` is its place in `events`, from 1.
        """
        if isinstance(events, Mapping | str | bytes):
            raise TypeError("step takes a list of events; put a single event in one")
        records = list(map(to_json, events))  # first, so that an error here leaves the batch unapplied
        self._now = instant = max(self._now, _micros(now))
        for number, raw in enumerate(records, 1):
            self._driver.apply(try_decode(raw), instant, origin=(number, raw))
        events_out = [event for output in self._driver.run(instant) for event in output.events(_report)]
        # Copies, with plain metadata: the engine's own decisions share their parts.
        return [msgspec.json.decode(msgspec.json.encode(event), type=type(event)) for event in events_out]

    @property
    def next_step_at(self) -> datetime | None:
        """When to call `step` even if there are no events: a deadline or another timer is due then."""
        due = self._driver.wake_at
        return None if due is None else _EPOCH + due * _MICROSECOND

    def cells(self) -> list[str]:
        """The cells that hold anything."""
        return cell_names(self._engine)

    def snapshot(self, cell: str = DEFAULT_CELL) -> Snapshot:
        """It takes time in proportion to the cell. A cell that no event has named is empty."""
        view = self._view(cell)
        summary = view.summary()
        nodes = {node.node: node for node in view.nodes().items}
        return Snapshot(
            version=summary.snapshot,
            summary=summary,
            nodes=MappingProxyType(nodes),
            ranked_nodes=tuple(nodes[node_id] for node_id in view.ranked_nodes()),
            placed=MappingProxyType({task.task: task for task in view.tasks(TaskFilter(states=("placed",))).items}),
            waiting=MappingProxyType({task.task: task for task in view.waiting_tasks().items}),
            stopping=tuple(view.state.stopping.by_task),
        )

    def queues(self, cell: str = DEFAULT_CELL) -> dict[str, QueueInfo]:
        """The listed queues and those with tasks, by name and each after its parent, as of the last step."""
        return {each.queue: each for each in self._view(cell).queues(self._now)}

    def explain(self, task: str, cell: str = DEFAULT_CELL) -> Why | None:
        """Why the task waits, as of the last step. None if it doesn't."""
        return self._view(cell).explain(task, self._now)

    def blockers(self, node: str, cell: str = DEFAULT_CELL) -> list[Blocker]:
        """What keeps a draining node from being drained, up to 200 attempts. Empty for any other node."""
        return self._view(cell).blockers(node, self._now)

    def export(self, cell: str = DEFAULT_CELL) -> list[dict[str, Any]]:
        """The cell as of the last step, as events that bring it back in an empty engine or worker."""
        return [msgspec.json.decode(to_json(event)) for event in export_cell(self._view(cell).state, self._now)]

    def plan(
        self,
        goal: Goal,
        cell: str = DEFAULT_CELL,
        *,
        max_moves: int | None = None,
        requests: Iterable[GivenEvent] | None = None,
        templates: Iterable[GivenEvent] | None = None,
        job: str | None = None,
        count: int | None = None,
    ) -> PlanResult:
        """What `placement-worker plan` answers, as of the last step. It changes nothing.

        `fit` needs `requests`, `scale-up` needs `templates`, and `scale-down` needs `job` and `count`. The other goals
        take `max_moves`. Raises ValueError if an argument is missing or wrong.
        """
        asked = None if requests is None else read_requests("requests", _numbered(requests))
        kinds = None if templates is None else read_templates("templates", _numbered(templates))
        result = Question(goal, max_moves, asked, kinds, job, count).answer(self._view(cell).state, self._now)
        return msgspec.json.decode(msgspec.json.encode(result), type=PlanResult)  # with plain metadata

    def _view(self, cell: str) -> CellView:
        return view_of(self._engine, cell) or empty_view(self._engine, cell)


def _numbered(events: Iterable[GivenEvent]) -> Iterable[tuple[int, bytes]]:
    if isinstance(events, Mapping | str | bytes):
        raise TypeError("plan takes lists of events; put a single event in one")
    return enumerate(map(to_json, events), 1)


def _report(origin: tuple[int, bytes], rejection: Rejection) -> EventRejected:
    return rejection.report({"file": "-", "line": origin[0]}, origin[1])


def _micros(now: datetime | None) -> int:
    if now is None:
        return time.time_ns() // 1000
    if now.utcoffset() is None:
        raise ValueError("now needs a time zone, as in datetime.now(UTC)")
    return (now - _EPOCH) // _MICROSECOND
