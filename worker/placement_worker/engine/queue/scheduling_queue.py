"""The waiting tasks of one cell, and their order."""

from placement_worker.cluster.cluster import Cluster
from placement_worker.cluster.task import FRONT, NEVER, Task
from placement_worker.engine.queue.active import ActiveQueue, position_of
from placement_worker.engine.queue.timers import Timers
from placement_worker.engine.queue.unschedulable import UnschedulableQueue
from placement_worker.events.model import TaskRef

PRECEDENCE = 2**52  # taken off the arrival of a task that goes before the others of its priority


class SchedulingQueue:
    """Orders tasks by priority and then by arrival.

    A new task goes into the active queue. If it finds no node it moves to the unschedulable queue, where it costs
    nothing until a change or a timer activates it again.
    """

    def __init__(self, cluster: Cluster) -> None:
        self.waiting: dict[str, Task] = {}  # a task has at most one waiting attempt
        self.naming: dict[TaskRef, dict[Task, None]] = {}  # the waiting tasks by their `replaces`
        self.arrivals = 0
        self.active = ActiveQueue()
        self.unschedulable = UnschedulableQueue(self.active, cluster)
        self.timers: Timers[Task] = Timers()
        self.overdue: dict[Task, None] = {}  # past their last round while expiry was on hold
        self.departed: list[Task] | None = None  # for a shared cell's turns, which take them from here

    def add(self, task: Task) -> None:
        task.position = -task.request.spec.priority, task.arrival
        self.waiting[task.request.task] = task
        self.active.next_round.append(task)
        if task.request.replaces is not None:
            self.naming.setdefault(task.request.replaces, {})[task] = None

    def remove(self, task: Task) -> None:
        del self.waiting[task.request.task]
        if (named := task.request.replaces) is not None:
            del self.naming[named][task]
            if not self.naming[named]:
                del self.naming[named]
        if task.announced:  # only then has it been unschedulable
            self.unschedulable.remove(task)
            self.timers.set(task, NEVER)
            self.overdue.pop(task, None)
        if self.departed is not None:
            self.departed.append(task)
        task.position = FRONT  # so that the active queue passes over it

    def remove_after_first_try(self, tasks: list[Task], now: int) -> None:
        """They were never unschedulable and replace nothing, and queues don't share the cell."""
        waiting = self.waiting
        for task in tasks:
            del waiting[task.request.task]
            task.position, task.first_try = FRONT, now

    def replacing(self, ref: TaskRef) -> list[Task]:
        """The waiting tasks that would take over from this attempt."""
        later = self.waiting.get(ref.task)
        return [*([later] if later and later.request.attempt > ref.attempt else ()), *self.naming.get(ref, ())]

    def move(self, task: Task, ahead: bool) -> None:
        """Put it before the other tasks of its priority, or back among them. It must not be unschedulable."""
        self.active.discard(task)
        task.position = -task.request.spec.priority, task.arrival - ahead * PRECEDENCE
        self.active.activate(task)

    def activate_overdue(self) -> None:
        self.active.next_round += self.overdue
        self.overdue.clear()

    def in_order(self) -> list[Task]:
        return sorted(self.waiting.values(), key=position_of)

    @property
    def wants_round(self) -> bool:
        return bool(self.active.next_round) or self.unschedulable.wants_round
