"""Applies requests, adoptions and releases."""

from collections.abc import Iterable
from itertools import islice

from msgspec import structs

from placement_worker.cluster import gpus
from placement_worker.cluster.node import Node, gpu_need
from placement_worker.cluster.task import NEVER, Task, Updates
from placement_worker.engine.handlers.updates import as_its_gang_is
from placement_worker.engine.scheduling.plan import Plan
from placement_worker.engine.state.cell_state import CellState
from placement_worker.engine.store.records import stored_weight
from placement_worker.events.model import Progress, Spec, TaskAdopt, TaskRef, TaskRelease, TaskRequest
from placement_worker.events.rejection import Rejection
from placement_worker.queues.admission import check_request
from placement_worker.wire.rule_fields import all_fields

_NOT_CONTENT = ("at", "runtime", "progress")


def apply_request(state: CellState, request: TaskRequest, trace: str | None) -> bool:
    task_id = request.task
    earlier = state.queue.waiting.get(task_id)
    known = earlier is not None or task_id in state.cluster.placed or task_id in state.ended.by_task
    if (known or state.disruptions.by_ref) and _is_repeat(state, request):
        return False
    policy, tree, updates = state.policy.current, state.tree, None
    if request.gang is not None and type(request) is TaskRequest:
        request, updates = as_its_gang_is(state, request)
    if tree is None and policy.queues:  # they are the worker's defaults
        tree = state.share()
    if tree is not None and type(request) is TaskRequest:
        check_request(tree, request)
    if request.gang is not None and type(request) is TaskRequest:
        weight = stored_weight(request.resources, request.spec, request.metadata)
        state.gangs.check(request, state.context.now, weight, state.context.config.limits.gang_kib)

    if tree is None and request.queue is not None:
        state.share()
    if earlier is not None:
        _give_way(state, earlier, request)

    context, queue = state.context, state.queue
    now, spec = context.now, request.spec
    if request.deadline is None and spec.timeout is None:
        deadline = now + spec.preferred_wait + policy.timeout if policy.timeout else NEVER
    else:
        deadline = min(NEVER if request.deadline is None else request.deadline, now + (spec.timeout or NEVER), NEVER)
    queue.arrivals += 1
    task = Task(request, queue.arrivals, now, deadline, state.policy.terms, trace, 1, updates)
    if context.config.stores or request.gang is not None:
        task.weight = stored_weight(request.resources, spec, request.metadata)
        context.weight += task.weight - 1
    if request.progress is not None:
        _carry_on(task, request.progress, now)

    if (spec.strategy or policy.strategy) == "defrag" and gpu_need(request):
        state.defrag.learn(request.resources, spec)

    if type(request) is TaskAdopt and (node := state.cluster.nodes.get(request.node)) and not node.is_down:
        adopt(state, task, node)
    elif len(queue.waiting) >= (most := context.config.limits.waiting_tasks):
        state.fail(task, "overloaded", f"The cell already has {most:,} waiting tasks.")
    else:
        state.enqueue(task)
    return True


def apply_like(state: CellState, model: TaskRequest, events: Iterable[object]) -> int:
    """The model has just been applied. Do the same for the first events, while they are new requests just like it."""
    queue, context, spec = state.queue, state.context, model.spec
    first, learns = queue.waiting.get(model.task), (spec.strategy or state.policy.current.strategy) == "defrag"
    if first is None or first.request is not model or not _is_plain(model) or learns or context.config.stores:
        return 0
    if state.tree is not None or state.disruptions.by_ref or state.disruptions.open:
        return 0
    waiting, placed, ended, add = queue.waiting, state.cluster.placed, state.ended.by_task, queue.add
    before, now, deadline, terms = queue.arrivals, context.now, first.deadline, first.terms
    for request in islice(events, max(0, context.config.limits.waiting_tasks - len(waiting))):
        if type(request) is not TaskRequest or request.spec is not spec or request.cell != model.cell:
            break
        if (task_id := request.task) in waiting or task_id in placed or task_id in ended or not _is_plain(request):
            break
        queue.arrivals += 1
        add(Task(request, queue.arrivals, now, deadline, terms))
    return queue.arrivals - before


def _is_plain(request: TaskRequest) -> bool:
    """Nothing but its spec decides how it is taken in."""
    return (
        request.deadline is None and request.runtime is None and not (request.gang or request.progress or request.queue)
    )


def _carry_on(task: Task, progress: Progress, now: int) -> None:
    own_deadline = task.request.deadline
    task.arrived_at = now - progress.waited
    task.deadline = NEVER if progress.time_left is None else now + progress.time_left
    if own_deadline is not None:
        task.deadline = min(task.deadline, own_deadline)
    if progress.retry_interval is not None:
        task.terms = structs.replace(task.terms, retry_interval=progress.retry_interval)
    if progress.updated or progress.versions:
        task.updates = Updates(progress.updated, progress.versions)
    if progress.tried_for is not None:
        task.first_try = now - progress.tried_for


def adopt(state: CellState, task: Task, node: Node) -> None:
    request, updates = as_its_gang_is(state, task.request)
    assert isinstance(request, TaskAdopt)
    if updates is not None:
        if state.queue.waiting.get(request.task) is task:
            state.dequeue(task)
        own = task.updates or Updates()
        changed = tuple(sorted({*own.changed, *updates.changed}))
        task = structs.replace(task, request=request, updates=Updates(changed, own.versions))
    with Plan(state) as plan:
        plan.unassume_replaced(task)
        task.row, task.ports = node.row, request.ports
        task.pooled = tuple(name for name in node.pooled(request) if name not in request.unpooled)
        task.gpus = gpus.whatever_fits(node.gpu_free, gpu_need(request)) if request.gpus is None else request.gpus
        plan.assume(task)
        plan.commit()


def apply_release(state: CellState, release: TaskRelease, trace: str | None) -> bool:
    task_id, attempt = release.task, release.attempt or 0
    placed, waiting = state.cluster.placed.get(task_id), state.queue.waiting.get(task_id)
    stop = state.stopping.by_task.get(TaskRef(task_id, attempt)) if state.stopping.by_task else None
    changed = True
    if placed is not None and placed.request.attempt == attempt:
        state.release(placed, release.outcome)
    elif waiting is not None and waiting.request.attempt == attempt:
        alone = state.is_extra(waiting)
        state.fail(waiting, "cancelled", "Released while it was waiting.", at=state.window.event_time)
        if not alone:
            state.fail_gang_mates(waiting)
    elif state.is_stopping(ref := TaskRef(task_id, attempt)):
        state.disruptions.task_released(ref)
    else:
        if release.attempt is None and (live := waiting or placed) is not None:
            message = f"attempt: left out, but the task is at attempt {live.request.attempt}; name it"
            raise Rejection("conflict", message)
        if changed := attempt not in state.ended.attempts(task_id):
            state.ended.add(task_id, attempt, state.window.event_time)
    if stop is not None:
        state.stopping.remove(TaskRef(task_id, attempt))
    return changed


def answer_invalid(state: CellState, rejection: Rejection, trace: str | None) -> None:
    """Publish a failure for a request that was refused, unless that attempt has an answer of its own."""
    task_id, attempt = rejection.task, rejection.attempt
    if task_id is None or attempt is None:
        return
    known = [task.request.attempt for task in _live(state, task_id)] + state.ended.attempts(task_id)
    if attempt not in known:
        request = TaskRequest(state.name, None, task_id, attempt, rejection.job, (), Spec(), rejection.metadata)
        request.queue = rejection.queue
        task = Task(request, 0, state.context.now, NEVER, state.policy.terms, trace)
        task.weight = stored_weight((), request.spec, request.metadata)
        state.decisions.failed(task, "invalid", rejection.message)


def _live(state: CellState, task_id: str) -> list[Task]:
    return [task for task in (state.cluster.placed.get(task_id), state.queue.waiting.get(task_id)) if task is not None]


def _is_repeat(state: CellState, request: TaskRequest) -> bool:
    """True for a harmless repeat, and False for a new attempt. Anything else is rejected."""
    known = [*state.ended.attempts(request.task)]
    for task in _live(state, request.task):
        if task.request.attempt == request.attempt:
            if (field := _difference(task.request, request, task.updates.changed if task.updates else ())) is None:
                return True
            message = (
                f"{field}: differs from what attempt {request.attempt} came with; send a higher attempt to change it"
            )
            raise Rejection("conflict", message)
        known.append(task.request.attempt)
    if TaskRef(request.task, request.attempt) in state.disruptions.by_ref:  # it outlasts `dedupe_window`
        known.append(request.attempt)
    if known and (latest := max(known)) >= request.attempt:
        fact = "has ended" if request.attempt in known else f"is behind attempt {latest}"
        raise Rejection(
            "duplicate", f"attempt: {request.attempt} {fact}; send attempt {latest + 1} to run the task again"
        )
    return False


def _difference(first: TaskRequest, second: TaskRequest, updated: tuple[str, ...]) -> str | None:
    """The first field in which two requests differ, other than those that updates have changed."""
    if first == second:
        return None
    if type(first) is not type(second):
        return "type"
    ours, theirs = (structs.asdict(request) | all_fields(request.spec) for request in (first, second))
    return next(
        (name for name in ours if name not in (*_NOT_CONTENT, *updated, "spec") and ours[name] != theirs[name]), None
    )


def _give_way(state: CellState, earlier: Task, request: TaskRequest) -> None:
    gang = None if state.is_extra(earlier) else state.gangs.waits_in(earlier)
    state.fail(earlier, "cancelled", f"Attempt {request.attempt} took over.")
    if gang is not None and (type(request) is TaskAdopt or state.gangs.of(request) is not gang):
        state.fail_gang_mates(earlier)
