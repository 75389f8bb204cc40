"""Tasks that found no node sleep, and cost nothing, until a change that could help them.

Most changes are noted as rows, which `stirring` matches against the lines' needs. The rest reach a line through
the topics that it watches.
"""

from collections.abc import Hashable, Sequence

from placement_worker.cluster.node import Node
from placement_worker.cluster.task import Task
from placement_worker.engine.agenda import Agenda
from placement_worker.engine.lines import NODES, RESERVATION, ROOM, Line, LineTable
from placement_worker.events.model import GPU, Amounts, TaskRequest
from placement_worker.rules.shape import counts_own_job

# Topics. Those with a name are pairs of one of these and the name.
ANY_NODE, EVERY_ROUND, ATTRIBUTES, NODE, NODE_ROOM, JOB_GREW, JOB_SHRANK, JOB_LEFT_NODE, TASK_PLACED = range(9)
_JOB_TOPICS = (JOB_GREW, JOB_SHRANK, JOB_LEFT_NODE, TASK_PLACED)


class Sleepers:
    def __init__(self, agenda: Agenda) -> None:
        self.table = LineTable()
        self.line_of: dict[int, Line] = {}
        self.watchers: dict[Hashable, dict[Line, None]] = {}
        self.job_watchers = 0  # how many lines watch jobs or tasks, which every placement must otherwise look up
        self.woken: dict[Line, None] = {}  # for the next round

        # What has changed since the last round began.
        self.freed_rows: dict[int, None] = {}
        self.changed_rows: dict[int, None] = {}
        self.reservable = False
        self.news = False  # since the round last looked

        self._agenda = agenda
        self._lines: dict[Hashable, Line] = {}

    @property
    def stirred(self) -> bool:
        return bool(self.woken or self.freed_rows or self.changed_rows or self.reservable)

    # Falling asleep and leaving

    def sleep_task(self, task: Task, only_on: str | None, old_nodes: Sequence[str], helped_by: int) -> None:
        request = task.request
        job = request.job if counts_own_job(request.spec) else None
        shared = not old_nodes and request.replaces is None and task.reserved is None
        identity = (request.resources, request.spec, job, only_on, task.terms.reserve_after) if shared else task.key
        line = self.line_of.get(task.key)
        if line is None or not shared or line.identity != identity:
            self.leave(task.key)
            line = self._lines.get(identity)
            if line is None:
                line = Line(identity, request, shared)
                topics = _topics(task, only_on, old_nodes)
                self._open(line, _plain_needs(request), (request.spec, job) if shared else identity, topics)
            self._join(line, task.key)
        if line.keys[0] != task.key:  # one ahead of it may want a reservation though this one doesn't yet
            helped_by |= line.helped_by & RESERVATION
        self.table.mark(line, helped_by)

    def sleep_gang(
        self, members: Sequence[Task], stuck: Sequence[Task], old_nodes: Sequence[str], helped_by: int
    ) -> None:
        """`stuck` are alike members that have too few places, so that only more room for them can help."""
        key, first = members[0].key, members[0].request
        self.leave(key)
        needs = dict(_plain_needs(first))
        topics: dict[Hashable, None] = dict.fromkeys([ANY_NODE, *((NODE_ROOM, node) for node in old_nodes)])
        for member in members:
            request = member.request
            topics.update(dict.fromkeys(_topics(member, None, ())))
            # Without backtracking, even less room can help such a gang: an early member then chooses otherwise.
            if (request.resources, request.spec) != (first.resources, first.spec):
                topics[EVERY_ROUND] = None
                own = dict(_plain_needs(request))
                needs = {name: min(amount, own[name]) for name, amount in needs.items() if name in own}
            elif _distinct_across_nodes(request) or request.spec.neighbors or request.preferred_node is not None:
                topics[EVERY_ROUND] = None
        if stuck:
            topics.pop(EVERY_ROUND, None)
            needs = dict(_plain_needs(stuck[0].request))
        line = Line(key, None, shared=False)
        self._open(line, tuple(needs.items()), key, list(topics), 1 if old_nodes else len(stuck or members))
        self._join(line, key)
        self.table.mark(line, helped_by)

    def leave(self, key: int) -> None:
        line = self.line_of.pop(key, None)
        if line is None:
            return
        line.keys.remove(key)
        if line.keys:
            self.table.note_ends(line)
            # The line may have been woken through this task, so the next one gets the turn.
            if key == self._agenda.cursor and (following := line.after(key)) is not None:
                self._agenda.wake(following)
            return
        del self._lines[line.identity]
        self.woken.pop(line, None)
        self.table.remove(line)
        self.job_watchers -= _watches_jobs(line)
        for topic in line.topics:
            del self.watchers[topic][line]
            if not self.watchers[topic]:
                del self.watchers[topic]

    def _open(self, line: Line, needs: Amounts, rules: Hashable, topics: Sequence[Hashable], at_once: int = 1) -> None:
        self._lines[line.identity] = line
        self.table.add(line, needs, rules, at_once)
        line.topics = tuple(dict.fromkeys(topics))
        self.job_watchers += _watches_jobs(line)
        for topic in line.topics:
            self.watchers.setdefault(topic, {})[line] = None

    def _join(self, line: Line, key: int) -> None:
        line.keys.add(key)
        self.line_of[key] = line
        self.table.note_ends(line)

    # Changes

    def task_placed(self, request: TaskRequest) -> None:
        self.notify((JOB_GREW, request.job))
        self.notify((TASK_PLACED, request.task))

    def task_left(self, request: TaskRequest, node: Node) -> None:
        if self._lines:
            self.room_freed(node)
        if self.job_watchers:
            self.notify((JOB_SHRANK, request.job))
            if (JOB_LEFT_NODE, request.job) in self.watchers:  # only this node opens, and its room is noted above
                self.reservation_possible()

    def room_freed(self, node: Node) -> None:
        if self.table.counts[ROOM]:
            self.freed_rows[node.row] = None
            self.news = True
        if (topic := (NODE_ROOM, node.id)) in self.watchers:
            self.notify(topic)

    def node_changed(self, node: Node) -> None:
        if self.table.counts[NODES]:
            self.changed_rows[node.row] = None
            self.news = True
        self.room_freed(node)
        self.reservation_possible()
        self.notify((NODE, node.id))
        self.notify(ANY_NODE)

    def reservation_possible(self) -> None:
        if self.table.counts[RESERVATION]:
            self.reservable = self.news = True

    def notify(self, topic: Hashable) -> None:
        for line in self.watchers.get(topic, ()):
            self.wake(line)

    def wake_everyone(self) -> None:
        self.woken.update(dict.fromkeys(self._lines.values()))

    def wake(self, line: Line) -> None:
        cursor = self._agenda.cursor
        if line.keys[0] <= cursor:
            self.woken[line] = None
        if self._agenda.in_round and (key := line.after(cursor)) is not None:
            self._agenda.wake(key)


def _watches_jobs(line: Line) -> bool:
    return any(isinstance(topic, tuple) and topic[0] in _JOB_TOPICS for topic in line.topics)


def _distinct_across_nodes(request: TaskRequest) -> bool:
    """Whether a task of its job on one node can keep it off another."""
    return any(rule.by != "node" for rule in request.spec.distinct)


def _plain_needs(request: TaskRequest) -> Amounts:
    """What the request needs of ordinary capacity on any node."""
    if request.spec.revocable:
        return tuple(need for need in request.resources if need[0] == GPU)
    return request.resources


def _topics(task: Task, only_on: str | None, old_nodes: Sequence[str]) -> list[Hashable]:
    request, spec = task.request, task.request.spec
    topics: list[Hashable] = [(NODE_ROOM, node) for node in old_nodes]
    if only_on is not None:
        topics.append((NODE_ROOM, only_on))
    if request.replaces is not None:
        topics.append((TASK_PLACED, request.replaces.task))
    if _distinct_across_nodes(request):
        topics += [ATTRIBUTES, (JOB_SHRANK, request.job)]
    elif spec.distinct:
        topics.append((JOB_LEFT_NODE, request.job))
    for neighbors in spec.neighbors:
        topics += [ATTRIBUTES, (JOB_SHRANK, neighbors.job), (JOB_GREW, neighbors.job)]
    if task.reserved is not None:  # it must also learn when its node can no longer serve it
        topics.append((NODE, task.reserved))
        if spec.distinct:
            topics.append((JOB_GREW, request.job))
    return topics
