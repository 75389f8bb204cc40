"""The queues of one cell: which there are, what they use, and which of them have changed."""

from collections import Counter
from collections.abc import Iterable

from placement_worker.cluster.task import Task
from placement_worker.events.model import DEFAULT_QUEUE, Amounts, Policy, QueueSettings, TaskRequest
from placement_worker.events.queues import ANY_QUEUE, ancestors
from placement_worker.queues.levels import Use, add_to
from placement_worker.queues.queue import Queue
from placement_worker.queues.standings import Standings

_DEFAULTS = QueueSettings()


class QueueTree:
    """It holds the queues that are active, and those above them. A new policy or resource takes a new tree."""

    def __init__(self, policy: Policy, nodes: Iterable[tuple[str, Amounts]]) -> None:
        self.policy = policy
        self.by_name: dict[str, Queue] = {}
        self.in_use = 0  # the queues that have tasks
        self.capacity: Use = {}
        self._nodes = dict(nodes)
        for resources in self._nodes.values():
            add_to(self.capacity, resources, 1)
        self.resources = sorted(self.capacity)
        self.standings = Standings()

        self.guaranteed: Counter[str] = Counter()  # to all queues together
        for settings in policy.queues.values():
            self.guaranteed.update(dict(settings.guarantee))
        self.committed = self.guaranteed.copy()  # over all queues, the larger of guarantee and non-preemptible use
        self.largest_need: Counter[str] = Counter()  # of any task or gang that has waited

        self._parents = {above for name in policy.queues for above in ancestors(name)}
        self._changed: dict[Queue, None] = {}
        self._recount: dict[Queue, None] = {}  # they may have become active or idle
        self._squeezed: dict[Queue, None] = {}  # near their limits
        self._all_changed = self._capacity_changed = False

    def of(self, request: TaskRequest) -> Queue:
        """The request's task must be waiting or placed."""
        return self.by_name[request.queue or DEFAULT_QUEUE]

    def is_parent(self, name: str) -> bool:
        """Whether the policy lists a queue below it."""
        return name in self._parents

    def settings_of(self, name: str, has_tasks: bool = True) -> QueueSettings:
        listed = self.policy.queues
        if name in listed:
            return listed[name]
        is_any = has_tasks and name != DEFAULT_QUEUE and name not in self._parents
        return listed.get(ANY_QUEUE, _DEFAULTS) if is_any else _DEFAULTS

    # Changes

    def count(self, request: TaskRequest, sign: int) -> Queue:
        """A task starts to wait or is placed (1), or no longer does or is (-1)."""
        queue = self._open(request.queue or DEFAULT_QUEUE)
        queue.tasks += sign
        if queue.tasks == (sign > 0):
            self.in_use += sign
            self._recount[queue] = None
        return queue

    def linger(self, name: str, lingers: bool) -> None:
        queue = self._open(name)
        queue.lingers = lingers
        self._recount[queue] = None

    def book(self, task: Task, sign: int) -> None:
        request = task.request
        queue, resources = self.count(request, sign), request.resources
        if sign > 0:
            queue.line.add(task)
        else:
            queue.line.remove(task)
        self._note(queue)
        for above in queue.limited:
            add_to(above.covered, resources, sign)
            if above.children and any(
                above.covered.get(name, 0) + (sign < 0) * amount + self.largest_need[name] > above.limit[name]
                for name, amount in resources
                if name in above.limit
            ):
                self._squeezed[above] = None
        if self.guaranteed and not request.spec.preemptible:
            self._commit(queue, resources, sign)

    def set_node(self, node_id: str, resources: Amounts) -> None:
        """A node that is down or gone has no resources."""
        before = self._nodes.pop(node_id, ())
        if resources:
            self._nodes[node_id] = resources
        if resources != before:
            add_to(self.capacity, resources, 1)
            add_to(self.capacity, before, -1)
            self._capacity_changed = True

    @property
    def is_outgrown(self) -> bool:
        """The cell has a resource that the lines have no column for."""
        return self._capacity_changed and not self.capacity.keys() <= set(self.resources)

    def settle(self) -> None:
        """Bring the weights up to date. Ranks may be asked for only after this."""
        if self._recount:
            reweighed: dict[Queue, None] = {}
            recount, self._recount = self._recount, {}
            for queue in recount:
                self._review(queue, reweighed)
            for queue in {below: None for top in reweighed if top.active for below in top.subtree()}:
                self._note(queue, rescale=True)
        if self._capacity_changed:
            self._capacity_changed = False
            for queue in self.by_name.values():
                self._note(queue, rescale=True)

    def take_changed(self) -> dict[Queue, None]:
        """The queues whose waiting tasks may have another rank now, or another answer from admission."""
        self.settle()
        changed, self._changed = self._changed, {}
        if self._all_changed:
            changed.update(dict.fromkeys(self.by_name.values()))
        for top in self._squeezed:
            changed.update(dict.fromkeys(top.subtree()))
        self._all_changed = False
        self._squeezed.clear()
        return changed

    def _note(self, queue: Queue, rescale: bool = False) -> None:
        queue.forget_ranks(rescale)
        self._changed[queue] = self.standings.stale[queue] = None

    def _commit(self, queue: Queue, resources: Amounts, sign: int) -> None:
        for name, amount in resources:
            if name in self.guaranteed:
                guarantee, firm = queue.line.guarantee.get(name, 0), queue.line.firm.get(name, 0)
                if change := max(guarantee, firm) - max(guarantee, firm - sign * amount):
                    self.committed[name] += change
                    most = self.committed[name] + max(0, -change) + self.largest_need[name]
                    self._all_changed |= most > self.capacity.get(name, 0)

    def _open(self, name: str, has_tasks: bool = True) -> Queue:
        queue = self.by_name.get(name)
        if queue is None:
            above = next(ancestors(name), None)
            parent = None if above is None else self._open(above, has_tasks=False)
            queue = Queue(name, parent, self.settings_of(name, has_tasks), self.capacity, self.resources)
            self.by_name[name] = queue
            self.standings.add(queue)
            if parent is not None:
                parent.children[queue] = None
        return queue

    def _review(self, queue: Queue, reweighed: dict[Queue, None]) -> None:
        if self.by_name.get(queue.name) is not queue:
            return
        parent, has_tasks = queue.parent, bool(queue.tasks or queue.lingers)
        was = queue.active * queue.weight
        queue.active = has_tasks or bool(queue.children_weight)
        if queue.active and (settings := self.settings_of(queue.name, has_tasks)) is not queue.settings:
            self._reconfigure(queue, settings)
            reweighed[queue] = None
        if not (queue.active or queue.children):
            del self.by_name[queue.name]
            self.standings.remove(queue)
            if parent is not None:
                del parent.children[queue]
        if parent is not None:
            if change := queue.active * queue.weight - was:
                parent.children_weight += change
                reweighed[parent] = None
            self._review(parent, reweighed)

    def _reconfigure(self, queue: Queue, settings: QueueSettings) -> None:
        """An unlisted parent has the settings of `*` only while it has tasks of its own."""
        queue.configure(settings)
        queue.covered = {}
        for below in queue.subtree():
            below.configure(below.settings)
            add_to(queue.covered, tuple(below.line.use.items()), 1)
