"""Victims on one node where only amounts matter, so that no trial is needed."""

from collections.abc import Sequence

from placement_worker.cluster.columns import FLOOR
from placement_worker.cluster.task import Task
from placement_worker.rules.preemption import Victim
from placement_worker.selection.classes import SchedulingClass


def victims_by_sums(victims: Sequence[Victim], kind: SchedulingClass, row: int) -> list[Task] | None:
    """What the trial would find on a row that passes the rules. None if GPUs, ports, pools or gangs are in play."""
    if kind.gpu or kind.compiled.ports or kind.compiled.spec.revocable or kind.is_bound(row):
        return None
    spare = {each.resource: int(each.amount_at[row]) - each.need for each in kind.resources}
    if min(spare.values(), default=0) <= FLOOR:
        return None
    for victim in victims:
        if victim.gang is not None or victim.tasks[0].pooled:
            return None
        for name, amount in victim.tasks[0].request.resources:
            if name in spare:
                spare[name] += amount
    evicted: list[Task] = []
    for victim in victims if min(spare.values(), default=0) >= 0 else ():
        held = [each for each in victim.tasks[0].request.resources if each[0] in spare]
        if all(spare[name] >= amount for name, amount in held):
            for name, amount in held:
                spare[name] -= amount
        else:
            evicted.append(victim.tasks[0])
    return evicted
