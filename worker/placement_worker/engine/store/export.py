"""A cell as input events which, applied to an empty cell, bring it back."""

from collections.abc import Iterator
from itertools import groupby
from operator import attrgetter
from typing import Any

from msgspec import structs

from placement_worker.cluster.node import FIELDS, Node, gpu_need
from placement_worker.cluster.task import NEVER, Task, Updates
from placement_worker.engine.state.cell_state import CellState
from placement_worker.events.limits import MAX_DURATION
from placement_worker.events.model import UNIT, NodeUpdate, Policy, PolicyUpdate, Progress, Spec, TaskAdopt, TaskRequest
from placement_worker.events.times import format_time
from placement_worker.queues.admission import accepting
from placement_worker.wire.encode import to_wire

EXPORT_VERSION = 1
_ADOPTED_SPEC = (
    *("group", "role", "static_ports", "revocable", "priority", "preemptible", "labels"),
    *("constraints", "tolerations", "rules", "affinities", "movable", "max_disrupted"),
)
_MILLISECOND = 1000
_BLANK_NODE = Node("")


def export_cell(state: CellState, now: int) -> Iterator[dict[str, Any]]:
    """The policy, the nodes, placed tasks in the order of their placement, then waiting ones by priority and arrival.

    No node event of the cell may be half done.
    """
    cluster = state.cluster
    yield to_wire(_policy(state)) | {"metadata": {"export": _heading(state, now)}}
    for node_id in sorted(cluster.nodes):
        yield from map(to_wire, _node_updates(state.name, cluster.nodes[node_id]))
    for task in sorted(cluster.placed.values(), key=attrgetter("order")):
        yield to_wire(_adoption(task, cluster.node_at(task.row), now))
    waiting = sorted(state.queue.waiting.values(), key=lambda task: (-task.request.spec.priority, task.arrival))
    lenient = None if state.tree is None else accepting(state.tree, [task.request for task in waiting])
    if lenient is not None:  # the policy has changed since some of them were accepted
        yield to_wire(PolicyUpdate(state.name, None, {"queues": lenient}))
    for task in waiting:
        yield to_wire(_waiting_request(state, task, now))
    if lenient is not None:
        yield to_wire(PolicyUpdate(state.name, None, {"queues": state.policy.current.queues}))


def _heading(state: CellState, now: int) -> dict[str, Any]:
    return {
        "version": EXPORT_VERSION,
        "seq": state.decisions.seq,
        "time": format_time(now),
        "nodes": len(state.cluster.nodes),
        "placed": len(state.cluster.placed),
        "waiting": len(state.queue.waiting),
    }


def _policy(state: CellState) -> PolicyUpdate:
    """What events have set, and what the configuration has: the reader of the file may have neither."""
    built_in = Policy()
    fields = structs.asdict(state.policy.current).items()
    changes = {
        name: value for name, value in fields if name in state.policy.overrides or value != getattr(built_in, name)
    }
    return PolicyUpdate(state.name, None, changes)


def _node_updates(cell: str, node: Node) -> Iterator[NodeUpdate]:
    """The first makes the whole node, so that no round sees half of it. The others only bring back versions."""
    versions = node.versions
    fields: dict[str, Any] = {
        name: getattr(node, name)
        for name in FIELDS
        if name == "resources" or name in versions or getattr(node, name) != getattr(_BLANK_NODE, name)
    }
    lowest = min(versions.values()) if len(versions) == len(fields) else None
    yield NodeUpdate(cell, None, node.id, lowest, **fields)
    for version, names in groupby(sorted(versions, key=versions.__getitem__), key=versions.__getitem__):
        if version != lowest:
            yield NodeUpdate(cell, None, node.id, version, **{name: fields[name] for name in names})


def _adoption(task: Task, node: Node, now: int) -> TaskAdopt:
    request = task.request
    spec = Spec(**{name: getattr(request.spec, name) for name in _ADOPTED_SPEC})
    if task.ends_at != NEVER:  # 0 would be no promise
        spec = structs.replace(spec, max_runtime=max(_MILLISECOND, _duration(task.ends_at - now)))
    has_all_gpus = len(task.gpus) * UNIT >= gpu_need(request)  # one adopted on too small a node has fewer
    return TaskAdopt(
        *(request.cell, None, request.task, request.attempt, request.job, request.resources, spec),
        metadata=request.metadata,
        gang=request.gang,
        progress=None if task.updates is None else _with_updates(Progress(0), task),
        queue=request.queue,
        node=node.id,
        gpus=task.gpus if task.gpus and has_all_gpus else None,
        ports=task.ports,
        unpooled=tuple(name for name in node.pooled(request) if name not in task.pooled),
    )


def _waiting_request(state: CellState, task: Task, now: int) -> TaskRequest:
    request, spec = task.request, task.request.spec
    if type(request) is TaskRequest:  # it keeps the limits that were in force when it arrived
        for name in ("max_rounds", "reserve_after"):
            if getattr(spec, name) is None and getattr(task.terms, name) != getattr(state.policy.terms, name):
                spec = structs.replace(spec, **{name: getattr(task.terms, name)})
    else:  # an adoption has no such field, and `time_left` says it
        spec = structs.replace(spec, timeout=None)
    left, interval = task.deadline - now, task.terms.retry_interval
    left = left if task.time_left is None else task.time_left
    endless = (task.deadline >= NEVER and task.time_left is None) or (
        left > MAX_DURATION and task.deadline == request.deadline
    )
    progress = Progress(
        waited=_duration(now - task.arrived_at),
        tried_for=None if task.first_try is None else _duration(now - task.first_try),
        time_left=None if endless else _duration(left),
        reserved=task.reserved,
        retry_interval=None if interval == state.policy.terms.retry_interval else interval,
    )
    return structs.replace(request, at=None, runtime=None, spec=spec, progress=_with_updates(progress, task))


def _with_updates(progress: Progress, task: Task) -> Progress:
    updates = task.updates or Updates()
    return structs.replace(progress, updated=updates.changed, versions=updates.versions)


def _duration(micros: int) -> int:
    return max(0, min(micros, MAX_DURATION))
