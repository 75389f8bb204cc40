"""Which requests a queue accepts, and which of its waiting tasks may be placed."""

from collections.abc import Iterable, Sequence
from typing import Literal

from msgspec import Struct, structs

from placement_worker.cluster.task import Task
from placement_worker.events.limits import MAX_QUEUES
from placement_worker.events.model import DEFAULT_QUEUE, Amounts, QueueSettings, TaskRequest
from placement_worker.events.queues import ANY_QUEUE, ancestors
from placement_worker.events.rejection import Rejection
from placement_worker.events.values import nearest, show
from placement_worker.queues.queue import Queue
from placement_worker.queues.tree import QueueTree


class Refusal(Struct, frozen=True, gc=False):
    """`used` and `need` together are more than `allowed`."""

    cause: Literal["queue_limit", "queue_guarantees"]
    queue: Queue  # for a limit, the one that sets it
    resource: str
    need: int
    used: int
    allowed: int


def check_request(tree: QueueTree, request: TaskRequest) -> None:
    """Raise `Rejection` if the request may not join its queue."""
    name, listed = request.queue or DEFAULT_QUEUE, tree.policy.queues
    if name != DEFAULT_QUEUE and listed:
        if tree.is_parent(name):
            below = min(other for other in listed if other.startswith(f"{name}/") and not tree.is_parent(other))
            raise Rejection("invalid", f"queue: {show(name)} has queues below it; name one, such as {show(below)}")
        if name not in listed and ANY_QUEUE not in listed:
            closest = nearest(name, [other for other in listed if not tree.is_parent(other)])
            raise Rejection("invalid", f"queue: {show(name)} is not listed; the nearest one is {show(closest)}")
    check_priority(tree, request)
    if tree.in_use >= MAX_QUEUES and not (name in tree.by_name and tree.by_name[name].tasks):
        raise Rejection("too_large", f"queue: a cell may have {MAX_QUEUES:,} queues with tasks")


def check_priority(tree: QueueTree, request: TaskRequest) -> None:
    name = request.queue or DEFAULT_QUEUE
    for covering in (name, *ancestors(name)) if tree.policy.queues else ():
        most = tree.settings_of(covering, has_tasks=covering == name).max_priority
        if most is not None and request.spec.priority > most:
            problem = f"{request.spec.priority} is above the max_priority of queue {show(covering)}, which is {most}"
            raise Rejection("invalid", f"priority: {problem}")


def accepting(tree: QueueTree, requests: Iterable[TaskRequest]) -> dict[str, QueueSettings] | None:
    """Queues as like the policy's as will accept these requests. None if the policy's own will."""
    refused = set()
    for request in {(each.queue, each.spec.priority): each for each in requests if type(each) is TaskRequest}.values():
        try:
            check_request(tree, request)
        except Rejection:
            refused.add(request.queue or DEFAULT_QUEUE)
    kept = {name: each for name, each in tree.policy.queues.items() if refused.isdisjoint(ancestors(name))}
    uncapped = {name: structs.replace(each, max_priority=None) for name, each in kept.items()}
    return {ANY_QUEUE: QueueSettings()} | uncapped if refused else None


def refusal(
    tree: QueueTree, request: TaskRequest, needs: Amounts, gone: Sequence[Task], if_raised: bool = False
) -> Refusal | None:
    """Why its queue can't have this much more, once these placed tasks are gone.

    With `if_raised`, a bound counts only if the use would also be higher than it is now.
    """
    queue = tree.of(request)
    for above in queue.limited:
        for name, need in needs:
            if name in above.limit:
                used = above.covered.get(name, 0)
                if gone:
                    used -= sum(held(task, name) for task in gone if above in tree.of(task.request).limited)
                if used + need > max(above.limit[name], if_raised * above.covered.get(name, 0)):
                    return Refusal("queue_limit", above, name, need, used, above.limit[name])
    if request.spec.preemptible or not tree.guaranteed:
        return None
    for name, need in needs:
        guarantee = queue.line.guarantee.get(name, 0)
        if tree.guaranteed[name] > guarantee:
            used = queue.line.firm.get(name, 0)
            others = tree.committed[name] - max(guarantee, used)
            for owner, freed in _firm_by_queue(tree, gone, name).items():
                if owner is queue:
                    used -= freed
                else:
                    others -= min(freed, max(0, owner.line.firm.get(name, 0) - owner.line.guarantee.get(name, 0)))
            allowed = max(guarantee, tree.capacity.get(name, 0) - others)
            if used + need > max(allowed, if_raised * queue.line.firm.get(name, 0)):
                return Refusal("queue_guarantees", queue, name, need, used, allowed)
    return None


def held(task: Task, resource: str) -> int:
    return next((amount for name, amount in task.request.resources if name == resource), 0)


def _firm_by_queue(tree: QueueTree, tasks: Sequence[Task], resource: str) -> dict[Queue, int]:
    sums: dict[Queue, int] = {}
    for task in tasks:
        if not task.request.spec.preemptible:
            queue = tree.of(task.request)
            sums[queue] = sums.get(queue, 0) + held(task, resource)
    return sums
