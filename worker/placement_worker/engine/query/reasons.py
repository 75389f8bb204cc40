"""Why tasks wait: one rule by rule, many in brief, or all of them in groups."""

from collections import Counter
from collections.abc import Iterator
from heapq import nlargest
from itertools import islice
from typing import NamedTuple

import msgspec

from placement_worker.cluster.task import Task
from placement_worker.engine.cell import Cell
from placement_worker.engine.query.facts import (
    Step,
    WaitingGroup,
    Why,
)
from placement_worker.engine.scheduling.diagnosis import main_reason
from placement_worker.engine.scheduling.reasons import title
from placement_worker.events.decisions import Explanation
from placement_worker.events.model import TaskRequest
from placement_worker.rules.neighbors import NotShunned
from placement_worker.rules.registry import job_that_matters
from placement_worker.rules.resources import Reserved


class Brief(NamedTuple):
    reason: str
    title: str
    message: str


class Reasons:
    """As of one moment, and good only until the engine's next step."""

    def __init__(self, cell: Cell, now: int | None) -> None:
        self._cell, self._state, self._cluster = cell, cell.state, cell.state.cluster
        self._now = cell.state.context.now if now is None else now
        self._briefs: dict[object, Brief] = {}

    def why(self, task: Task) -> Why:
        explanation, message = self._explain(task)
        return Why(message, explanation, self._steps(task, explanation))

    def brief(self, task: Task) -> Brief:
        if (kind := self._kind_of_wait(task)) not in self._briefs:
            self._briefs[kind] = self._brief(task)
        return self._briefs[kind]

    def _brief(self, task: Task) -> Brief:
        explanation, message = self._explain(task)
        reason = main_reason(explanation)
        return Brief(reason, title(reason, task.request), message)

    def groups(self, most_seen: int, most_kinds: int) -> list[WaitingGroup]:
        counts: Counter[str] = Counter()
        examples: dict[str, tuple[str, str, str]] = {}
        for size, task in nlargest(most_kinds, self._alike(most_seen), key=lambda group: group[0]):
            reason, words, message = self._brief(task)
            counts[words] += size
            examples.setdefault(words, (reason, message, task.request.task))
        groups = [
            WaitingGroup(examples[words][0], count, *examples[words][1:], words)
            for words, count in counts.most_common()
        ]
        if rest := len(self._state.queue.waiting) - counts.total():
            groups.append(
                WaitingGroup(
                    "other", rest, "Not tried yet, or of too many kinds to look at each.", None, "other reasons"
                )
            )
        return groups

    def _alike(self, most: int) -> Iterator[tuple[int, Task]]:
        """Sets of waiting tasks that share a reason: the size of each, and one of its tasks."""
        state = self._state
        for gang in islice(state.gangs.by_name.values(), most):
            if gang.waiting:
                yield len(gang.waiting), gang.first
        for adoptions in islice(state.nodes.adoptions.values(), most):
            yield len(adoptions), next(iter(adoptions))
        # A task that holds a reservation has a class of its own, and after a restore no task has one yet.
        unschedulable = state.queue.unschedulable
        classes = islice(filter(None, unschedulable.table.classes), most)
        sets = [(len(each.tasks), each.first) for each in classes if each.first.request.gang is None]
        if not unschedulable.class_of:
            tasks = islice(state.queue.waiting.values(), most)
            sets = [(1, task) for task in tasks if task.request.gang is None and type(task.request) is TaskRequest]
        sizes: Counter[object] = Counter()
        firsts: dict[object, Task] = {}
        for size, task in sets:
            request, spec = task.request, task.request.spec
            kind = (
                request.resources,
                spec,
                job_that_matters(request, self._cluster.shuns),
                request.preferred_node,
                request.queue,
            )
            sizes[kind] += size
            firsts.setdefault(kind, task)
        yield from ((sizes[kind], task) for kind, task in firsts.items())

    def _kind_of_wait(self, task: Task) -> object:
        """Tasks of one kind are told the same reason, which is worked out once."""
        request = task.request
        if (
            task.reserved
            or request.replaces
            or request.preferred_node
            or request.attempt
            or type(request) is not TaskRequest
        ):
            return task
        return request.resources, request.spec, request.queue, request.gang, request.job

    def _explain(self, task: Task) -> tuple[Explanation, str]:
        explanation, message = self._cell.diagnoser.explain(task, self._cell.cycle(task, self._now))
        return msgspec.convert(msgspec.to_builtins(explanation), Explanation), message  # tasks share the original

    def _steps(self, task: Task, explanation: Explanation) -> tuple[Step, ...]:
        request = task.request
        if explanation.cause in (
            "gang_incomplete",
            "unknown_node",
            "queue_limit",
            "queue_guarantees",
            "disruption_budget",
        ):
            return ()
        steps, left = [], explanation.nodes
        if explanation.cause == "preferred_node":
            left = int(request.preferred_node in self._cluster.nodes)
            rule = f"holds out for {request.preferred_node}"
            steps.append(Step("preferred_node", rule, explanation.nodes - left, left))
        if outside := explanation.ruled_out.get("within"):
            left -= outside
            steps.append(Step("within", "beside the placed members of its gang", outside, left))
        for each in self._state.selector.class_of(request, self._cell.cycle(task, self._state.context.now)).filters:
            if isinstance(each, Reserved) and not self._cluster.reservations.by_row:
                continue  # a cached class keeps it after the last reservation has ended
            ruled_out = explanation.ruled_out.get(each.name, 0)
            if isinstance(each, NotShunned) and not ruled_out:
                continue  # likewise, after the last task that shuns it has left
            left -= ruled_out
            steps.append(Step(each.name, each.describe(), ruled_out, left))
        return tuple(steps)
