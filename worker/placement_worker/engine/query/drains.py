"""What keeps a node from being drained."""

from itertools import islice

from placement_worker.cluster.node import Node
from placement_worker.cluster.task import BACK, Cycle, Task
from placement_worker.engine.query.facts import Blocker
from placement_worker.engine.scheduling.advice import follow_open_advice, obstacle, stand_in
from placement_worker.engine.scheduling.plan import Plan
from placement_worker.engine.state.cell_state import CellState
from placement_worker.engine.state.disruptions import budget_of
from placement_worker.selection.explain import Explainer

MOST_BLOCKERS = 200


def blockers(state: CellState, explainer: Explainer, node: Node, now: int) -> list[Blocker]:
    """Its placed tasks, oldest first, and then its stopping ones."""
    tasks = sorted(node.tasks.values(), key=lambda task: task.order)[:MOST_BLOCKERS]
    with Plan(state) as plan:
        follow_open_advice(plan)
        found = [Blocker(task.request.task, task.request.attempt, *_why(plan, explainer, task, now)) for task in tasks]
    held = [each.ref for each in state.disruptions.by_node.get(node.id, ()) if each.held]
    for ref in islice([*state.stopping.by_node.get(node.id, ()), *held], MOST_BLOCKERS - len(found)):
        found.append(Blocker(ref.task, ref.attempt, "stopping", "It was evicted, and has not been released."))
    return found


def _why(plan: Plan, explainer: Explainer, task: Task, now: int) -> tuple[str, str]:
    state, request = plan.state, task.request
    match found := obstacle(state, task):
        case "not_movable":
            return found, "It is not movable. Release it, or set the node down."
        case "gang":
            return found, "It is a gang's member, and those are never moved. Release it, or set the node down."
        case "advised":
            advice = state.disruptions.by_ref[task.ref]
            return found, f"A move to {advice.to} was advised, and no replacement has been placed."
        case "replacement_waits":
            ref = state.queue.replacing(task.ref)[0].ref
            return found, f"Its replacement, attempt {ref.attempt} of {ref.task}, waits."
        case "budget":
            count, most = state.disruptions.count(budget_of(request)), request.spec.max_disrupted or 1
            return found, f"Its group has {count} disrupted, and its max_disrupted is {most}."
    before = plan.checkpoint()
    plan.lift(task)
    kind = state.selector.class_of(stand_in(task).request, Cycle(now, BACK))
    refusals = explainer.refusals(kind, None)
    plan.rollback(before)
    if sum(refusals.explanation.ruled_out.values()) < refusals.explanation.nodes:
        return "next", "A move will be advised in the next round."
    return "no_room", f"No other node can take it: {refusals.reasons}."
