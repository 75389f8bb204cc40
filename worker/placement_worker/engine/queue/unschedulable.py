"""Tasks that found no node. They cost nothing until a change that could help them.

A change to a node is noted as its row, and `hints` matches those rows against what the tasks need. Any other change
reaches an equivalence class through its subscriptions.
"""

from collections.abc import Hashable, Iterable, Sequence

from msgspec import Struct, structs

from placement_worker.cluster.cluster import Cluster
from placement_worker.cluster.gangs import gang_id, own_standing
from placement_worker.cluster.node import Node
from placement_worker.cluster.task import BACK, NEVER, Task
from placement_worker.engine.queue.active import ActiveQueue
from placement_worker.engine.queue.barriers import Barriers
from placement_worker.engine.queue.equivalence import ClassTable, EquivalenceClass, HelpedBy, Wants
from placement_worker.events.model import GPU, Amounts, TaskRequest
from placement_worker.rules.preemption import PreemptionPolicy
from placement_worker.rules.registry import job_that_matters, rules_of
from placement_worker.rules.rule import Change, Gated, Notice, Subscription

_ON_TASKS = frozenset(
    (Change.ANY_TASK, Change.JOB_GREW, Change.JOB_SHRANK, Change.JOB_LEFT_NODE, Change.TASK_PLACED, Change.LABELLED)
)


class NodeChanges(Struct):
    """What has happened to the nodes. Dictionaries serve as sets that keep their order."""

    freed: dict[int, None] = {}
    changed: dict[int, None] = {}
    reservable: bool = False

    def __bool__(self) -> bool:
        return bool(self.freed or self.changed or self.reservable)

    def __or__(self, other: "NodeChanges") -> "NodeChanges":
        return NodeChanges(self.freed | other.freed, self.changed | other.changed, self.reservable or other.reservable)


class UnschedulableQueue:
    def __init__(self, active: ActiveQueue, cluster: Cluster) -> None:
        self.table = ClassTable(cluster.tuning.need_columns)
        self.barriers = Barriers(cluster)
        self.class_of: dict[Task, EquivalenceClass] = {}
        self.node_changes = NodeChanges()  # since the last round began
        self.has_news = False  # in `node_changes`, since the round last looked
        self.task_subscribers = 0  # without any, placing and releasing need look nothing up
        self.changed_nodes: dict[str, None] | None = None  # for a shared cell's turns, which take them from here
        self._active, self._cluster, self._shuns = active, cluster, cluster.shuns
        self._classes: dict[Hashable, EquivalenceClass] = {}
        self._subscribers: dict[Subscription, dict[EquivalenceClass, None]] = {}
        self._gates: dict[Notice, dict[Gated, None]] = {}
        self._next_round: dict[EquivalenceClass, None] = {}

    @property
    def wants_round(self) -> bool:
        return bool(self._next_round or self.node_changes)

    def begin_round(self) -> NodeChanges:
        """Activate the classes that were notified, and hand over the changes to nodes."""
        if self.class_of:
            self.notify(Change.EVERY_ROUND)
            self._active.next_round += [each.first for each in self._next_round]
            self._next_round.clear()
        changes, self.node_changes = self.node_changes, NodeChanges()
        self.has_news = bool(changes)
        return changes

    def take_news(self) -> tuple[list[EquivalenceClass], NodeChanges]:
        """For a shared round: the classes that were notified, and the changes to nodes."""
        news = list(self._next_round), self.node_changes
        self._next_round.clear()
        self.node_changes, self.has_news = NodeChanges(), False
        return news

    def class_that_suits(self, task: Task) -> EquivalenceClass | None:
        """Its class, unless that doesn't see the cell as the task does: its job may have come to be shunned."""
        found, request = self.class_of.get(task), task.request
        return found if found and found.rules == (request.spec, job_that_matters(request, self._shuns)) else None

    # Coming and going

    def add_task(self, task: Task, only_on: str | None, old_nodes: Sequence[str], helped_by: HelpedBy) -> None:
        """`only_on` is the node that it holds out for, and `old_nodes` have the tasks that it would replace."""
        request = task.request
        job = job_that_matters(request, self._shuns)
        sees_alike = not old_nodes and request.replaces is None
        shared = sees_alike and task.reserved is None
        key: Hashable = (
            request.resources,
            request.spec,
            job,
            only_on,
            task.terms.reserve_after,
            gang_id(request),
            request.queue,
        )
        if shared and self.changed_nodes is not None and key in self._classes:
            shared = self._classes[key].keeps_waits_in_order(task)
        key = key if shared else task
        found = self.class_of.get(task)
        if found is None or not shared or found.key != key:
            self.remove(task)
            found = self._classes.get(key)
            if found is None:
                probe = (
                    request if job == request.job else structs.replace(request, job=None)
                )  # it may come to be shunned
                found = EquivalenceClass(key, probe, (request.spec, job) if sees_alike else None)
                self._open(found, _wants([task], 1), subscriptions(task, only_on, old_nodes))
            self._join(found, task)
        if found.first is not task:  # one ahead of it may have waited long enough to reserve or reclaim
            helped_by |= found.helped_by
        self.table.mark(found, helped_by)

    def add_gang(
        self,
        first: Task,
        kinds: Sequence[Sequence[Task]],
        changes: list[Subscription],
        helped_by: HelpedBy,
        at_once: int,
    ) -> None:
        """Only room for one of these kinds of member can help the gang, or one of the changes."""
        self.remove(first)
        gang = EquivalenceClass(first, kinds[0][0].request if len(kinds) == 1 else None, None)
        self._open(gang, _wants([kind[0] for kind in kinds], at_once), changes)
        self._join(gang, first)
        self.table.mark(gang, helped_by)

    def add_held_back(self, task: Task, budgets: tuple[Hashable, ...], alone: bool) -> None:
        """It waits for these disruption budgets. In a plain round, if one such task must, so must those behind."""
        key = (budgets, task.request.spec.max_disrupted) if alone and self.changed_nodes is None else task
        found = self.class_of.get(task)
        if found is None or found.key != key or key is task:
            self.remove(task)
            if (found := self._classes.get(key)) is None:
                found = EquivalenceClass(key, None, None)
                self._open(found, _wants([task], 1), [(Change.BUDGET, budget) for budget in budgets])
            self._join(found, task)

    def remove(self, task: Task) -> None:
        found = self.class_of.pop(task, None)
        if found is None:
            return
        found.tasks.remove(task)
        if found.tasks:
            self.table.note_ends(found)
            if task.position == self._active.cursor:  # the class may have been activated through this task
                self.activate_next(found)
            return
        del self._classes[found.key]
        self._next_round.pop(found, None)
        self.table.remove(found)
        self.barriers.take_down(found.slot)
        self.task_subscribers -= _subscribes_to_tasks(found)
        for change in found.subscriptions:
            del self._subscribers[change][found]
            if not self._subscribers[change]:
                del self._subscribers[change]
                if isinstance(change, Gated):
                    del self._gates[change.change][change]
                    if not self._gates[change.change]:
                        del self._gates[change.change]

    def _open(self, new: EquivalenceClass, wants: Wants, changes: Iterable[Subscription]) -> None:
        self._classes[new.key] = new
        self.table.add(new, wants)
        new.subscriptions = tuple(dict.fromkeys(changes))
        self.task_subscribers += _subscribes_to_tasks(new)
        for change in new.subscriptions:
            self._subscribers.setdefault(change, {})[new] = None
            if isinstance(change, Gated):
                self._gates.setdefault(change.change, {})[change] = None

    def _join(self, found: EquivalenceClass, task: Task) -> None:
        found.tasks.add(task)
        self.class_of[task] = found
        self.table.note_ends(found)

    # Changes

    def hears_of(self, request: TaskRequest) -> bool:
        """False if `task_bound` would do nothing for any task with these rules and job that no other replaces."""
        if not self.task_subscribers:
            return False
        changes = _notices(request, Change.JOB_GREW)
        return not (self._subscribers.keys().isdisjoint(changes) and self._gates.keys().isdisjoint(changes))

    def task_bound(self, request: TaskRequest, row: int) -> None:
        self._task_moved(request, Change.JOB_GREW, row, True)
        self.notify((Change.TASK_PLACED, request.task))
        if request.gang is not None and request.spec.preemptible:  # evicting it would take its mates from other nodes
            for change in (Change.JOB_SHRANK, request.job), Change.GANG_GREW, Change.ANY_TASK:
                for each in self._heard(change, row, False):
                    self.notify(each)

    def task_unbound(self, request: TaskRequest, node: Node) -> None:
        if self._classes:
            self.room_freed(node)
        if self.task_subscribers:
            self._task_moved(request, Change.JOB_SHRANK, node.row, False)
            if self._heard((Change.JOB_LEFT_NODE, request.job), node.row, False):  # that node's room is noted above
                self.barriers.open_node(node.row)
                self.reservation_possible()

    def _task_moved(self, request: TaskRequest, of_job: Change, row: int, came: bool) -> None:
        for change in _notices(request, of_job):
            if change in self._subscribers or change in self._gates:
                for each in self._heard(change, row, came):
                    self.notify(each)

    def _heard(self, change: Notice, row: int, came: bool) -> list[Subscription]:
        """The subscriptions that this change to the row's tasks reaches."""
        opened = [each for each in self._gates.get(change, ()) if each.gate.opens(self._cluster, row, came)]
        return [change, *opened] if change in self._subscribers else [*opened]

    def room_freed(self, node: Node) -> None:
        if self.table.waiting_for_room:
            self.node_changes.freed[node.row] = None
            self.has_news = True
        if self._subscribers:
            self.notify((Change.NODE_ROOM, node.id))

    def node_changed(self, node: Node) -> None:
        if self.changed_nodes is not None:
            self.changed_nodes[node.id] = None
        if not self._classes:
            return
        if self.table.waiting_for_nodes:
            self.node_changes.changed[node.row] = None
            self.has_news = True
        self.room_freed(node)
        self.reservation_possible()
        self.notify(Change.ANY_NODE)

    def reservation_possible(self) -> None:
        if self.table.waiting_to_reserve:
            self.node_changes.reservable = self.has_news = True

    def notify(self, change: Subscription) -> None:
        if change in self._subscribers:
            self._notify(self._subscribers[change])

    def _notify(self, classes: Iterable[EquivalenceClass]) -> None:
        for each in classes:
            each.is_notified = True
            self.barriers.take_down(each.slot)
            if each.first.position <= self._active.cursor:
                self._next_round[each] = None
            if self._active.cursor != BACK:
                self.activate_next(each)

    def notify_all(self) -> None:
        self._notify(self._classes.values())

    def activate_next(self, found: EquivalenceClass) -> None:
        """Activate the first of its tasks whose turn in this round is still to come."""
        if (task := found.after(self._active.cursor)) is not None:
            self._active.activate(task)


def _notices(request: TaskRequest, of_job: Change) -> list[Notice]:
    notices: list[Notice] = [Change.ANY_TASK, (of_job, request.job)]
    for label in request.spec.labels:
        notices.append((Change.LABELLED, label))
    return notices


def _subscribes_to_tasks(found: EquivalenceClass) -> bool:
    changes = [each.change if isinstance(each, Gated) else each for each in found.subscriptions]
    return not _ON_TASKS.isdisjoint([each[0] if isinstance(each, tuple) else each for each in changes])


def _plain_needs(request: TaskRequest) -> Amounts:
    """What the request needs of ordinary capacity on any node."""
    if request.spec.revocable:
        return tuple(need for need in request.resources if need[0] == GPU)
    return request.resources


def _wants(tasks: Sequence[Task], at_once: int) -> Wants:
    """The least that any of them asks."""
    least, *others = [dict(_plain_needs(task.request)) for task in tasks]
    for needs in others:
        least = {name: min(amount, needs[name]) for name, amount in least.items() if name in needs}
    specs = [task.request.spec for task in tasks]
    reach, runtime = max(map(PreemptionPolicy.reach, specs)), min([spec.max_runtime or NEVER for spec in specs])
    return Wants(tuple(least.items()), at_once, reach, own_standing(tasks[0]), runtime)


def subscriptions(task: Task, only_on: str | None, old_nodes: Sequence[str]) -> list[Subscription]:
    request = task.request
    changes: list[Subscription] = [(Change.NODE_ROOM, node) for node in old_nodes]
    if only_on is not None:
        changes.append((Change.NODE_ROOM, only_on))
    if request.replaces is not None:
        changes.append((Change.TASK_PLACED, request.replaces.task))
    if request.spec.max_disrupted and task.reserved is not None:  # it may reserve only while its budget has room
        changes.append((Change.BUDGET, None))
    if request.gang is not None and request.gang.within is not None:  # the placed members fix the value
        changes += ((Change.ATTRIBUTE, request.gang.within), (Change.JOB_SHRANK, request.job))
        if task.reserved is not None:
            changes.append((Change.JOB_GREW, request.job))
    for rule, args in rules_of(request.spec):
        changes += rule.requeue_on(args, task)
    if old_nodes or request.gang is not None:  # they don't see the counts as they are
        return [each.change if isinstance(each, Gated) else each for each in changes]
    return changes
