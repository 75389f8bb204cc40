"""The upstream's list of what is live in a cell, and how a cell's state differs from it."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import msgspec

from placement_worker.client.recent_input import Mentioned
from placement_worker.engine.state.cell_state import CellState
from placement_worker.events.model import MoveRequest, NodeUpdate, PolicyUpdate, TaskAdopt, TaskRequest, TaskUpdate
from placement_worker.events.rejection import Rejection
from placement_worker.simulate.files import read_events
from placement_worker.wire.decode import decode


@dataclass
class LiveList:
    attempts: dict[str, set[int]] = field(default_factory=dict)  # by task
    nodes: set[str] = field(default_factory=set)
    hosts: set[str] = field(default_factory=set)  # the nodes that its adoptions name
    faults: list[str] = field(default_factory=list)


class Difference(NamedTuple):
    action: Literal["release", "remove", "keep", "missing"]
    kind: Literal["task", "node"]
    id: str
    attempt: int | None
    note: str


class _Named(msgspec.Struct):
    cell: str | None = None


def read_live_list(files: list[str], cell: str) -> LiveList:
    """Raises FileError."""
    live = LiveList()
    for file in map(read_events, files):
        for line, raw in zip(file.lines, file.records, strict=True):
            if fault := _add(live, raw, cell):
                live.faults.append(f"{file.name}:{line}: {fault}")
    return live


def _add(live: LiveList, raw: bytes, cell: str) -> str | None:
    try:
        event = decode(raw)
    except Rejection as rejection:
        return f"{rejection.code}: {rejection.message}"
    if event.cell != cell and msgspec.json.decode(raw.decode("utf-8-sig"), type=_Named).cell is not None:
        return f"it is of cell {event.cell!r}, but --cell is {cell!r}"
    if isinstance(event, TaskRequest):
        live.attempts.setdefault(event.task, set()).add(event.attempt)
        if isinstance(event, TaskAdopt):
            live.hosts.add(event.node)
    elif isinstance(event, NodeUpdate):
        live.nodes.add(event.node)
    elif isinstance(event, TaskUpdate):
        return "a task.update has no place in a list of what is live; give the task's request or adoption"
    elif isinstance(event, MoveRequest):
        return "a move.request has no place in a list of what is live; give the task's request or adoption"
    elif not isinstance(event, PolicyUpdate):
        return "a release or a removal has no place in a list of what is live"
    return None


def compare_tasks(state: CellState, live: LiveList, cutoff: int, recent: Mentioned) -> list[Difference]:
    """The list says nothing about what came at `cutoff` or later."""
    cluster = state.cluster
    held = {task.ref: (task.arrived_at, "waiting") for task in state.queue.waiting.values()}
    for task in cluster.placed.values():
        held[task.ref] = task.arrived_at, f"placed on {cluster.node_at(task.row).id}"
    for ref, stop in state.stopping.by_task.items():
        held.setdefault(ref, (stop.time, f"stopping on {stop.node}"))
    for ref, disruption in state.disruptions.by_ref.items():
        if (kept := disruption.held) is not None:
            held.setdefault(ref, (kept.time, f"replaced, and keeps its room on {kept.node}"))
    found, unknown = [], {(task, attempt) for task, attempts in live.attempts.items() for attempt in attempts}
    for ref, (since, where) in held.items():
        key, listed = (ref.task, ref.attempt), live.attempts.get(ref.task, set())
        if key in unknown:
            unknown.remove(key)
        elif since >= cutoff or key in recent.attempts:
            found.append(Difference("keep", "task", *key, f"{where}; newer than the list"))
        elif listed and ref.attempt > max(listed):  # most likely the list left `attempt` out
            found.append(Difference("keep", "task", *key, f"{where}; the list has only attempt {max(listed)}"))
        else:
            found.append(Difference("release", "task", *key, where))
    return found + [Difference("missing", "task", *key, "the cell doesn't hold it") for key in unknown]


def compare_nodes(state: CellState, live: LiveList, cutoff: int, recent: Mentioned) -> list[Difference]:
    nodes = state.cluster.nodes
    found = [Difference("missing", "node", name, None, "the cell doesn't hold it") for name in live.nodes - set(nodes)]
    for name in nodes.keys() - live.nodes:
        node = nodes[name]
        if node.up_since >= cutoff or name in recent.nodes:
            found.append(Difference("keep", "node", name, None, "newer than the list"))
        elif name in live.hosts:
            found.append(Difference("keep", "node", name, None, "the list has a task on it"))
        else:
            note = f"evicts what is left of its {len(node.tasks):,} task(s)" if node.tasks else "empty"
            found.append(Difference("remove", "node", name, None, note))
    return found
