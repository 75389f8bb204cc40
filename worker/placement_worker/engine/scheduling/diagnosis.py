"""Why a task waits, as an explanation and as a sentence."""

from placement_worker.cluster.task import Cycle, Task
from placement_worker.engine.scheduling.placement import open_rows
from placement_worker.engine.scheduling.plan import Plan
from placement_worker.engine.state.cell_state import CellState
from placement_worker.events.decisions import Explanation
from placement_worker.events.model import TaskAdopt
from placement_worker.events.values import attribute_name
from placement_worker.selection.explain import Explainer


class Diagnoser:
    def __init__(self, state: CellState) -> None:
        self._state = state
        self._explainer = Explainer(state.cluster)

    def explain(self, task: Task, now: int) -> tuple[Explanation, str]:
        """What a cycle at this time would say. It changes nothing."""
        gang = self._state.gangs.waits_in(task)
        members = list(gang.waiting.values()) if gang is not None and gang.complete else [task]
        with Plan(self._state) as plan:
            for member in members:
                plan.unassume_replaced(member)
            return self.diagnose(task, Cycle(now, members[0].position))

    def could_ever_fit(self, task: Task, cycle: Cycle) -> bool:
        return self._explainer.could_ever_fit(self._state.selector.class_of(task.request, cycle.position))

    def diagnose(self, task: Task, cycle: Cycle) -> tuple[Explanation, str]:
        """As the cell stands, with whatever an open plan has assumed."""
        request, state, cluster = task.request, self._state, self._state.cluster
        nodes = len(cluster.nodes)
        if isinstance(request, TaskAdopt):
            fact = "is down" if request.node in cluster.nodes else "is not known"
            return Explanation("unknown_node", nodes, {}), f"It runs on node {request.node}, which {fact}."

        members, gang = state.gangs.of(request), request.gang
        if members is not None and gang is not None and not members.complete:
            message = f"Gang {gang.name} has {members.count} of its {gang.size} members."
            return Explanation("gang_incomplete", nodes, {}), message

        among = open_rows(cluster, task, cycle, None)
        refusals = self._explainer.refusals(state.selector.class_of(request, cycle.position), among)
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
