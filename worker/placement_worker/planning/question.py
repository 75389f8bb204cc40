"""A goal with its arguments: checks them, and hands them to the goal's module."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar, get_args

from msgspec import structs

from placement_worker.engine.state.cell_state import CellState
from placement_worker.events.model import NodeUpdate, TaskRequest
from placement_worker.events.rejection import Rejection
from placement_worker.planning.consolidate import consolidate
from placement_worker.planning.fit import fit
from placement_worker.planning.make_room import make_room
from placement_worker.planning.rebalance import rebalance
from placement_worker.planning.result import Goal, PlanError, PlanResult, Progress
from placement_worker.planning.sandbox import Original
from placement_worker.planning.scale_down import scale_down
from placement_worker.planning.scale_up import scale_up
from placement_worker.wire.decode import decode

E = TypeVar("E", TaskRequest, NodeUpdate)

MOVING = {"rebalance": rebalance, "consolidate": consolidate, "make-room": make_room}
_NEEDS = {"fit": ("requests",), "scale-up": ("templates",), "scale-down": ("job", "count")}


class ArgumentError(PlanError):
    """The goal lacks an argument, or has no use for it."""

    def __init__(self, goal: str, verb: str, argument: str) -> None:
        super().__init__(f"{goal} {verb} {argument}")
        self.verb, self.argument = verb, argument


@dataclass(frozen=True)
class Question:
    goal: Goal
    max_moves: int | None = None
    requests: Sequence[TaskRequest] | None = None
    templates: Sequence[NodeUpdate] | None = None
    job: str | None = None
    count: int | None = None

    def __post_init__(self) -> None:
        if self.goal not in get_args(Goal):
            raise PlanError(f"there is no goal {self.goal!r}; there are {', '.join(get_args(Goal))}")
        needs = _NEEDS.get(self.goal, ())
        for name in ("requests", "templates", "job", "count", "max_moves"):
            value = getattr(self, name)
            if value is None and name in needs:
                raise ArgumentError(self.goal, "needs", name)
            if value is not None and name not in (needs or ("max_moves",)):
                raise ArgumentError(self.goal, "takes no", name)
            if value is not None and name in ("count", "max_moves") and (type(value) is not int or value < 0):
                raise PlanError(f"{name}: expected a whole number from 0, got {value!r}")

    def answer(self, state: CellState, now: int, progress: Progress = lambda doing, done, total: None) -> PlanResult:
        """The cell is left as it is."""
        progress("Copying the cell", 0, 0)
        original = Original(state, now)
        if self.requests is not None:
            return fit(original, [structs.replace(each, cell=state.name) for each in self.requests])
        if self.templates is not None:
            return scale_up(original, [structs.replace(each, cell=state.name) for each in self.templates], progress)
        if self.job is not None and self.count is not None:
            return scale_down(original, self.job, self.count)
        return MOVING[self.goal](original, self.max_moves, progress)


def read_requests(name: str, records: Iterable[tuple[int, bytes]]) -> list[TaskRequest]:
    """Each record comes with its line in the file of this name."""
    return [request for _, request in _read(name, records, TaskRequest, "task.request")]


def read_templates(name: str, records: Iterable[tuple[int, bytes]]) -> list[NodeUpdate]:
    kinds: dict[str, NodeUpdate] = {}
    for line, template in _read(name, records, NodeUpdate, "node.update"):
        if template.resources is None:
            raise PlanError(f"{name}:{line}: resources: a template needs them")
        if template.state not in (None, "ready"):
            raise PlanError(f"{name}:{line}: state: a {template.state} node takes no tasks")
        if kinds.setdefault(template.node, template) is not template:
            raise PlanError(f"{name}:{line}: node: {template.node!r} names two kinds")
    return list(kinds.values())


def _read(name: str, records: Iterable[tuple[int, bytes]], kind: type[E], tag: str) -> list[tuple[int, E]]:
    events = []
    for line, raw in records:
        try:
            event = decode(raw)
        except Rejection as rejection:
            raise PlanError(f"{name}:{line}: {rejection.message}") from None
        if type(event) is not kind:
            raise PlanError(f"{name}:{line}: type: expected {tag}")
        events.append((line, event))
    if not events:
        raise PlanError(f"{name}: there is no {tag} in it")
    return events
