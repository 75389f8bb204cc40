"""Which waiting tasks their disruption budget holds back. A gang's members pass together."""

from collections.abc import Iterable

from placement_worker.cluster.task import Task
from placement_worker.engine.scheduling.plan import Plan
from placement_worker.engine.state.units import replaced_by


def held_back_by(plan: Plan, replacers: Iterable[Task]) -> list[tuple[Task, Task]]:
    """Each task that must wait, with the one that it would replace. The plan may have taken that one away."""
    state = plan.state
    pairs = [(each.by, each.task) for each in plan.evictions if each.reason == "replaced"]
    pairs += [(task, old) for task in replacers for old in replaced_by(task.request, state.cluster.placed)]
    return [(task, old) for task, old in pairs if state.disruptions.holds_back(task.request, old)]
