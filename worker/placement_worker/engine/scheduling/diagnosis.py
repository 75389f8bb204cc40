"""Why a task waits, as an explanation and as a sentence."""

import numpy as np
from msgspec import structs

from placement_worker.cluster.columns import Column
from placement_worker.cluster.task import Cycle, Task
from placement_worker.engine.scheduling.budget import held_back_by
from placement_worker.engine.scheduling.nearest import Nearest, nearest
from placement_worker.engine.scheduling.placement import TaskPlacer, open_rows
from placement_worker.engine.scheduling.plan import Plan
from placement_worker.engine.scheduling.prospect import Prospect
from placement_worker.engine.state.cell_state import CellState
from placement_worker.engine.state.disruptions import budget_of
from placement_worker.engine.state.units import Unit
from placement_worker.events.decisions import Explanation, QueueAmounts
from placement_worker.events.model import Gang, TaskAdopt, TaskRequest
from placement_worker.events.quantity import format_quantity
from placement_worker.events.values import attribute_name
from placement_worker.queues.admission import Refusal, refusal
from placement_worker.rules.filter import nodes as count_of_nodes
from placement_worker.selection.explain import Explainer


class Diagnoser:
    def __init__(self, state: CellState) -> None:
        self._state = state
        self.explainer, self._placer = Explainer(state.cluster), TaskPlacer(state)
        self._latest: tuple[tuple[Unit, int, int, int], Nearest] | None = None  # members are explained one by one

    def explain(self, task: Task, cycle: Cycle) -> tuple[Explanation, str]:
        """What this cycle would say. It changes nothing."""
        gang = self._state.gangs.waits_in(task)
        unit = gang.needed if gang is not None and gang.needs and task in gang.needed else Unit([task])
        with Plan(self._state) as plan:
            if gang is None or not gang.needs or unit is gang.needed:
                for member in unit.replacers:
                    plan.unassume_replaced(member)
            return self.diagnose(plan, task, cycle if cycle.rank else Cycle(cycle.now, unit.first.position))

    def could_ever_fit(self, task: Task, cycle: Cycle) -> bool:
        return self.explainer.could_ever_fit(self._state.selector.class_of(task.request, cycle))

    def diagnose(self, plan: Plan, task: Task, cycle: Cycle) -> tuple[Explanation, str]:
        """As the cell stands, with whatever the plan has assumed."""
        request, state, cluster = task.request, self._state, self._state.cluster
        nodes = len(cluster.nodes)
        if isinstance(request, TaskAdopt):
            fact = "is down" if request.node in cluster.nodes else "is not known"
            return Explanation("unknown_node", nodes, {}), f"It runs on node {request.node}, which {fact}."

        members, gang = state.gangs.of(request), request.gang
        if members is not None and gang is not None and not members.complete:
            wanted = f"its {gang.size} members" if gang.min is None else f"the {gang.min} members that it needs"
            return Explanation("gang_incomplete", nodes, {}), f"Gang {gang.name} has {members.count} of {wanted}."
        if state.tree is not None or state.disruptions.by_ref:
            unit = members.needed if members is not None and members.needs else Unit([task])
            if held := held_back_by(plan, unit.replacers):
                return Explanation("disruption_budget", nodes, {}), self._over_budget(*held[0])
            if state.tree and (refused := refusal(state.tree, request, unit.needs, self._replaced(unit, plan))):
                return _not_admitted(refused, request, nodes)
        if members is not None and gang is not None and members.needs:
            return self._as_gang(task, gang, members.needed, cycle)

        open_to_it = open_rows(cluster, task, cycle, None)
        among = open_to_it if gang is None or gang.within is None else self._within(task, cycle, open_to_it)
        refusals = self.explainer.refusals(state.selector.class_of(request, cycle), among)
        found, reasons = refusals.explanation, refusals.reasons
        if among is not None and (outside := (nodes if open_to_it is None else len(open_to_it)) - len(among)):
            assert gang is not None and gang.within is not None
            found = structs.replace(found, ruled_out={"within": outside} | found.ruled_out)
            apart = f"{count_of_nodes(outside, 'is', 'are')} outside its gang's {attribute_name(gang.within)}"
            reasons = f"{apart}; {reasons}" if len(among) else apart
        if open_to_it is not None:
            reasons = reasons if len(open_to_it) else "there is no such node"
            message = f"It holds out for node {request.preferred_node}: {reasons}."
            return Explanation("preferred_node", nodes, found.ruled_out, found.closest), message
        return found, f"No node can take it: {reasons}."

    def _over_budget(self, task: Task, old: Task) -> str:
        group = f", group {old.request.spec.group}," if old.request.spec.group else ""
        count = self._state.disruptions.count(budget_of(old.request))
        whose = f"Job {old.request.job}{group}" if old.request.job else f"Task {old.request.task}"
        return (
            f"{whose} has {count} disrupted, and max_disrupted is {task.request.spec.max_disrupted}. "
            "It waits until a replaced task is released, or a move is over."
        )

    def _replaced(self, unit: Unit, plan: Plan) -> list[Task]:
        """An extra's turn has not taken away what the needed members replace."""
        return [*unit.replaced(self._state.cluster.placed), *(each.task for each in plan.evictions)]

    def _within(self, extra: Task, cycle: Cycle, among: Column | None) -> Column:
        prospect = Prospect(self._state, Unit([extra]), cycle)
        rows = self._state.cluster.whole().rows if among is None else among
        return np.compress(prospect.allowed[prospect.domains.codes[rows]], rows)

    def _as_gang(self, task: Task, gang: Gang, unit: Unit, cycle: Cycle) -> tuple[Explanation, str]:
        state, cluster = self._state, self._state.cluster
        if self._latest is not None and self._latest[0] == self._stamp(unit, cycle):
            near = self._latest[1]
        else:
            with Plan(state) as plan:
                for member in unit.replacers:  # an extra's turn has not done so
                    plan.unassume_replaced(member)
                own = cycle if cycle.rank else Cycle(cycle.now, unit.first.position)
                near = nearest(self._placer, Prospect(state, unit, own))
        among = open_rows(cluster, task, cycle, None)
        refusals = self.explainer.refusals(state.selector.class_of(task.request, cycle), among)
        self._latest = self._stamp(unit, cycle), near

        within = "" if gang.within is None else f" within one {attribute_name(gang.within)}"
        where = "" if gang.within is None or near.value is None else f", in {attribute_name(gang.within)} {near.value}"
        message = f"Gang {gang.name} doesn't fit as a whole{within}"
        message += "" if near.fits_empty_cell else ", and would not even in an empty cell"
        message += f": {near.fit} of {near.members} found a place{where}. For this member alone: {refusals.reasons}."
        found = refusals.explanation
        counts = near.members, near.fit, near.value
        return Explanation("gang_no_fit", len(cluster.nodes), found.ruled_out, found.closest, *counts), message

    def _stamp(self, unit: Unit, cycle: Cycle) -> tuple[Unit, int, int, int]:
        return unit, cycle.now, self._state.cluster.log.generation, self._state.decisions.snapshot


def _not_admitted(refused: Refusal, request: TaskRequest, nodes: int) -> tuple[Explanation, str]:
    queue, name = refused.queue.name, refused.resource
    need, used, allowed = (format_quantity(name, amount) for amount in (refused.need, refused.used, refused.allowed))
    asks = f"{'it' if request.gang is None else 'its gang'} needs {need}"
    if refused.cause == "queue_limit":
        message = f"Queue {queue} uses {used} {name} of its limit of {allowed}, and {asks}."
    else:
        message = (
            f"Queue {queue} uses {used} {name} for tasks that can't be preempted, and {asks}. "
            f"Other queues' guarantees leave it {allowed} for such tasks; a preemptible one may borrow more."
        )
    amounts = QueueAmounts(need, used, allowed)
    return Explanation(refused.cause, nodes, {}, queue=queue, resource=name, amounts=amounts), message


def main_reason(explanation: Explanation) -> str:
    """What the closest node lacks, or else the check that ruled out the most nodes."""
    if explanation.cause != "no_fit":
        return explanation.cause
    if explanation.closest and explanation.closest.short:
        return "short of " + ", ".join(explanation.closest.short)
    return max(explanation.ruled_out, key=explanation.ruled_out.__getitem__, default="no nodes")
