"""Which tasks are disrupted, and what that leaves of each budget."""

from copy import copy
from dataclasses import dataclass, replace

from msgspec import structs


@dataclass(eq=False)
class Disruption:
    placement: object
    latest: object  # the reference of the task itself, or of the last of those that replaced it in turn
    to: str | None = None  # while its advice is open
    advised_at: int | None = None
    kept: object = None  # the room that it holds under `start_first`

    @property
    def task(self):
        return self.placement.task

    @property
    def is_open(self):
        return self.to is not None


def budget_of(task):
    return (None, task.ref.task) if task.job is None else (task.job, task.spec.group)


def kept_room(placement):
    """Nothing evicts it, and no promise ends it."""
    task = copy(placement.task)
    spec = structs.replace(task.spec, preemptible=False, max_runtime=0)
    task.rewrite(structs.replace(task.request, gang=None, spec=spec))
    return replace(placement, task=task, is_kept=True)


def starts_first(task):
    return not task.is_adoption and task.spec.handover == "start_first"


class Disruptions:
    def __init__(self):
        self.all = []  # advice is in the order in which it was given

    def end(self, is_over):
        self.all = [each for each in self.all if not is_over(each)]

    def count(self, task):
        return len({each.latest for each in self.all if budget_of(each.task) == budget_of(task)})

    def open_advice(self):
        return [each for each in self.all if each.is_open]

    def advice_for(self, placement):
        return next((each for each in self.open_advice() if each.placement is placement), None)

    def awaiting_release(self, ref):
        return next((each for each in self.all if each.task.ref == ref and not each.is_open), None)

    def bars(self, task, old):
        """Whether the task has to wait before it replaces that placement."""
        is_counted = any(each.latest == old.task.ref for each in self.all)
        return bool(task.spec.max_disrupted) and not is_counted and self.count(old.task) >= task.spec.max_disrupted

    def advised(self, placement, to, now):
        self.all.append(Disruption(placement, placement.task.ref, to, now))

    def replaced(self, old, by):
        advice = self.advice_for(old)
        self.end(lambda each: each is advice)
        for each in self.all:
            if each.latest == old.task.ref:
                each.latest = by.ref
        if advice or (not by.is_adoption and (by.spec.handover or by.spec.max_disrupted)):
            self.all.append(Disruption(old, by.ref, kept=kept_room(old) if starts_first(by) else None))

    def released(self, ref):
        self.end(lambda each: each.task.ref == ref and not each.is_open)

    def gained(self, task, placed):
        self.end(lambda each: each.is_open and each.placement not in placed and budget_of(each.task) == budget_of(task))

    def node_lost(self, node):
        self.end(lambda each: each.placement.node is node)
