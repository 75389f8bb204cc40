"""What its queue allows an update to do to a task. Everything here raises `Rejection`."""

from collections import Counter
from collections.abc import Sequence

from placement_worker.cluster.task import Task
from placement_worker.events.model import TaskRequest
from placement_worker.events.quantity import format_quantity
from placement_worker.events.rejection import Rejection
from placement_worker.events.values import show
from placement_worker.queues.admission import check_priority, check_request, refusal
from placement_worker.queues.tree import QueueTree


def check_change(tree: QueueTree, old: TaskRequest, new: TaskRequest) -> None:
    if new.queue != old.queue:
        check_request(tree, new)
    elif new.spec.priority > old.spec.priority:
        check_priority(tree, new)


def check_growth(tree: QueueTree, changes: Sequence[tuple[Task, TaskRequest]]) -> None:
    """For placed tasks, each with its new request. A bound that is passed already binds only what would add to it."""
    groups: dict[tuple[str | None, bool], list[tuple[Task, TaskRequest]]] = {}
    for task, new in changes:
        groups.setdefault((new.queue, new.spec.preemptible), []).append((task, new))
    for group in groups.values():
        request, needs = group[0][1], Counter[str]()
        for _, new in group:
            needs.update(dict(new.resources))
        tree.count(request, 1)  # the queue may have no task yet
        try:
            tree.settle()
            refused = refusal(tree, request, tuple(sorted(needs.items())), [task for task, _ in group], if_raised=True)
        finally:
            tree.count(request, -1)
        if refused is not None:
            name, queue = refused.resource, show(refused.queue.name)
            use, allowed = (format_quantity(name, it) for it in (refused.used + refused.need, refused.allowed))
            problem = f"{queue} would use {use} {name}, past its limit of {allowed}"
            if refused.cause == "queue_guarantees":
                problem = (
                    f"{queue} would hold {use} {name} that can't be preempted; others' guarantees leave it {allowed}"
                )
            raise Rejection("conflict", f"queue: {problem}; set force to allow that")
