"""Why a task waits, as an explanation and as a sentence."""

from placement_worker.cluster.task import Task
from placement_worker.engine.placer import Placer
from placement_worker.engine.state import CellState
from placement_worker.events.decisions import Explanation
from placement_worker.events.model import TaskAdopt
from placement_worker.events.operators import attribute_name
from placement_worker.rules.explain import explain


def why(state: CellState, placer: Placer, task: Task) -> tuple[Explanation, str]:
    """The claims must be seen from the task's place in the queue, and the tasks that it replaces be lifted."""
    request, cluster = task.request, state.cluster
    nodes = len(cluster.nodes)
    if isinstance(request, TaskAdopt):
        fact = "is down" if request.node in cluster.nodes else "is not known"
        return Explanation("unknown_node", nodes, {}), f"It runs on node {request.node}, which {fact}."

    roster, gang = state.gangs.of(request), request.gang
    if roster is not None and gang is not None and not roster.complete:
        message = f"Gang {gang.name} has {roster.count} of its {gang.size} members."
        return Explanation("gang_incomplete", nodes, {}), message

    among = placer.narrowed(task, None)
    refusals = explain(cluster, state.chooser.shape(request), among)
    found = refusals.explanation
    if gang is not None:
        within = "" if gang.within is None else f" within one {attribute_name(gang.within)}"
        message = f"Gang {gang.name} doesn't fit as a whole{within}. For this member alone: {refusals.reasons}."
        return Explanation("gang_no_fit", nodes, found.ruled_out, found.closest), message
    if among is not None:
        reasons = refusals.reasons if len(among) else "there is no such node"
        message = f"It holds out for node {request.preferred_node}: {reasons}."
        return Explanation("preferred_node", nodes, found.ruled_out, found.closest), message
    return found, f"No node can take it: {refusals.reasons}."


def main_reason(explanation: Explanation) -> str:
    """What the closest node lacks, or else the check that ruled out the most nodes."""
    if explanation.cause != "no_fit":
        return explanation.cause
    if explanation.closest and explanation.closest.short:
        return "short of " + ", ".join(explanation.closest.short)
    return max(explanation.ruled_out, key=explanation.ruled_out.__getitem__, default="no nodes")
