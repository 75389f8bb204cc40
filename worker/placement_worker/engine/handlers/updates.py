"""Applies `task.update`. An updated task is a new object in the old one's place, as indexes hold on to the old."""

from operator import attrgetter
from typing import Any, get_args

from msgspec import structs

from placement_worker.cluster.node import Node, gpu_need
from placement_worker.cluster.task import NEVER, Task, Updates
from placement_worker.engine.state.cell_state import CellState
from placement_worker.engine.store.records import stored_weight
from placement_worker.events.model import DEFAULT_QUEUE, GPU, TaskAdopt, TaskRef, TaskRequest, TaskUpdate, Updatable
from placement_worker.events.quantity import format_quantity
from placement_worker.events.rejection import Rejection
from placement_worker.events.values import show
from placement_worker.queues.updates import check_change, check_growth

Values = dict[Updatable, Any]

_FIELDS: tuple[Updatable, ...] = get_args(Updatable)
_OF_THE_GANG: tuple[Updatable, ...] = ("preemptible", "priority", "queue")


def apply_update(state: CellState, update: TaskUpdate, trace: str | None) -> bool:
    task = _find(state, update)
    versions = dict(task.updates.versions if task.updates else ())
    given: Values = {
        field: value
        for field in _FIELDS
        if (value := getattr(update, field)) is not None
        and not (field == "timeout" and task.order)
        and (update.version is None or field not in versions or update.version > versions[field])
    }
    shared = {field: given[field] for field in _OF_THE_GANG if field in given}
    members = _members(state, task) if shared else [task]
    changes = {each: _new_among(given if each is task else shared, each.request) for each in members}
    requests = {each: _with(each.request, values) for each, values in changes.items() if values}
    _check(state, task, requests, update.force)

    if state.tree is None and any(request.queue for request in requests.values()):
        state.share()
    gang_wide = {field for values in changes.values() for field in values if field in _OF_THE_GANG}
    for each in members:
        before = each.updates or Updates()
        after = Updates(tuple(sorted({*before.changed, *changes[each], *gang_wide})), before.versions)
        if each is task and update.version is not None:
            after = Updates(after.changed, tuple(sorted((versions | dict.fromkeys(given, update.version)).items())))
        if after != before:
            each.updates, state.changed.tasks[each.request.task] = after, None
        if each in requests:
            state.decisions.updated(_replace(state, each, requests[each]), tuple(changes[each]))
    if requests and task.request.gang is not None:
        state.gangs.restore_order(task.request)
    return bool(requests)


def as_its_gang_is(state: CellState, request: TaskRequest) -> tuple[TaskRequest, Updates | None]:
    """A member that arrives after an update takes the values that the update gave its gang."""
    gang = state.gangs.of(request)
    mate = None if gang is None else next((it for part in (gang.placed, gang.waiting) for it in part.values()), None)
    if mate is None or mate.updates is None:
        return request, None
    values = {field: _value(mate.request, field) for field in mate.updates.changed if field in _OF_THE_GANG}
    return (_with(request, values), Updates(tuple(values))) if values else (request, None)


def _find(state: CellState, update: TaskUpdate) -> Task:
    attempt = update.attempt or 0
    live = [task for tasks in (state.queue.waiting, state.cluster.placed) if (task := tasks.get(update.task))]
    for task in live:
        if task.request.attempt == attempt:
            return task
    if live and update.attempt is None and not state.is_stopping(TaskRef(update.task, attempt)):
        raise Rejection("conflict", f"attempt: left out, but the task is at attempt {live[0].request.attempt}; name it")
    raise Rejection("unknown_task", f"task: attempt {attempt} of {show(update.task)} is neither waiting nor placed")


def _members(state: CellState, task: Task) -> list[Task]:
    """The placed ones, oldest first, and then the waiting ones. An adoption that waits is no member yet."""
    gang = state.gangs.of(task.request) if task.order else state.gangs.waits_in(task)
    return [task] if gang is None else [*gang.placed.values(), *gang.waiting.values()]


def _value(request: TaskRequest, field: Updatable) -> Any:
    if field == "queue":
        return request.queue or DEFAULT_QUEUE
    return request.resources if field == "resources" else getattr(request.spec, field)


def _new_among(values: Values, request: TaskRequest) -> Values:
    return {field: value for field, value in values.items() if value != _value(request, field)}


def _with(request: TaskRequest, values: Values) -> TaskRequest:
    own: dict[str, Any] = {field: value for field, value in values.items() if field not in ("queue", "resources")}
    queue = values.get("queue", request.queue)
    return structs.replace(
        request,
        spec=structs.replace(request.spec, **own) if own else request.spec,
        resources=values.get("resources", request.resources),
        queue=None if queue == DEFAULT_QUEUE else queue,
    )


def _check(state: CellState, task: Task, requests: dict[Task, TaskRequest], force: bool) -> None:
    request = requests.get(task, task.request)
    if (task.order or type(request) is TaskAdopt) and gpu_need(request) != gpu_need(task.request):
        raise Rejection("invalid", "resources.gpu: can't change while the task runs; send a higher attempt")
    if state.tree is not None:
        for each, new in requests.items():
            check_change(state.tree, each.request, new)
    if not task.order:
        weight = stored_weight(request.resources, request.spec, request.metadata)
        gang, most = state.gangs.waits_in(task), state.context.config.limits.gang_kib
        if gang is not None and weight > task.weight:
            gang.check_weight(weight - task.weight, most)
    elif not force:
        _check_room(task, request, state.cluster.node_at(task.row))
    if state.tree is not None and not force:
        check_growth(state.current_tree(), [(each, new) for each, new in requests.items() if each.order])


def _check_room(task: Task, request: TaskRequest, node: Node) -> None:
    held, pooled = dict(task.request.resources), _pooled(task, request, node)
    for name, amount in request.resources:
        free = max(0, (node.pool_free if name in pooled else node.free).get(name, 0))
        if name != GPU and (growth := amount - held.get(name, 0)) > free:
            fact = f"node {show(node.id)} has {format_quantity(name, free)} free"
            problem = f"would grow by {format_quantity(name, growth)}, and {fact}; set force to overfill it"
            raise Rejection("conflict", f"resources.{name}: {problem}")


def _pooled(task: Task, request: TaskRequest, node: Node) -> tuple[str, ...]:
    """A resource that it has already comes from where it did."""
    held, now_pooled = dict(task.request.resources), node.pooled(request)
    return tuple(name for name, _ in request.resources if name in (task.pooled if name in held else now_pooled))


def _replace(state: CellState, old: Task, request: TaskRequest) -> Task:
    new = structs.replace(old, request=request, reserved=None, expected_start=None)
    if state.context.config.stores or request.gang is not None:
        new.weight = stored_weight(request.resources, request.spec, request.metadata)
    if old.order:
        new.pooled = _pooled(old, request, state.unbind(old))
        state.bind(new, old.order)
        state.reservations.node_changed(new.row)
        return new
    if (timeout := request.spec.timeout) != old.request.spec.timeout:
        own = NEVER if request.deadline is None else request.deadline
        new.deadline, new.time_left = min(own, old.arrived_at + timeout if timeout else NEVER), None
    state.dequeue(old)
    state.enqueue(new)
    if type(request) is TaskAdopt:
        adoptions = state.nodes.adoptions
        adoptions[request.node] = dict.fromkeys(sorted(adoptions[request.node], key=attrgetter("arrival")))
    return new
