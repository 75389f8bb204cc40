"""How near a gang came to being placed."""

import numpy as np
from msgspec import Struct

from placement_worker.engine.scheduling.placement import TaskPlacer
from placement_worker.engine.scheduling.plan import Plan
from placement_worker.engine.scheduling.prospect import Prospect
from placement_worker.engine.scheduling.search import is_impossible

_MOST_TRIED = 8  # values of `within`


class Nearest(Struct, frozen=True):
    members: int
    fit: int
    value: str | None
    fits_empty_cell: bool  # or might


def nearest(placer: TaskPlacer, prospect: Prospect) -> Nearest:
    """Tries the values with the most places, and passes over the members that find none."""
    survey, members, cluster = prospect.at_most, prospect.unit.members, prospect.state.cluster
    values = [None] if prospect.within is None else cluster.attribute(prospect.within).values
    unsurveyed = len(members) - sum(each.count for each in survey.demands)
    most = (unsurveyed + sum(np.minimum(survey.places(each), each.count) for each in survey.demands)) * prospect.allowed
    is_exact = len(prospect.kinds) == 1 and not prospect.may_preempt and not prospect.has_counting_rules
    fit, value = 0, None
    for code in sorted(prospect.in_order(most > 0), key=lambda code: -most[code])[:_MOST_TRIED]:
        if most[code] <= fit:
            break
        count = int(most[code]) if is_exact else _count(placer, prospect, code)
        if count > fit:
            fit, value = count, values[code]
    return Nearest(len(members), fit, value, not is_impossible(prospect, prospect.empty))


def _count(placer: TaskPlacer, prospect: Prospect, code: int) -> int:
    full = set()  # the kinds of which a member has found no place
    with Plan(prospect.state) as plan:
        for task in prospect.unit.members:
            kind = task.request.resources, task.request.spec, task.held_out_for(prospect.cycle.now)
            if kind not in full and not placer.place(plan, task, prospect.cycle, prospect.rows_of(code)):
                full.add(kind)
        return len(plan.assumed)
