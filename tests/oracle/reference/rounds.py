"""A round: every waiting task has its turn, in queue order or, in a sharing cell, by rank."""

from placement_worker.events.quantity import format_amounts
from tests.oracle.reference.admission import refusal
from tests.oracle.reference.advice import announce_drained, give_advice, lapse_advice, lapses_at, unfinished_drains
from tests.oracle.reference.explanations import explain
from tests.oracle.reference.leases import due_at, lapse, leased
from tests.oracle.reference.planning import plan_for
from tests.oracle.reference.plans import placed_as_seen_by
from tests.oracle.reference.reservations import review_reservation
from tests.oracle.reference.state import reached, reference
from tests.oracle.reference.turns import standing


def must_stop_before(cell, task, node):
    def is_named(entry):
        disruption = cell.disruptions.awaiting_release(entry.ref)
        if disruption and disruption.kept:
            return False
        is_earlier = entry.ref.task == task.ref.task and entry.ref.attempt < task.ref.attempt
        is_forerunner = is_earlier or entry.ref == task.request.replaces
        return entry.node_id == node.id or (task.spec.handover == "stop_first" and is_forerunner)

    return [reference(entry.ref) for entry in cell.stopping if is_named(entry)]


def carry_out(cell, plan):
    for placement, reason, by in plan.evictions:
        cell.evict(placement, reason, by)
    for placement in plan.placements:
        task, node = placement.task, placement.node
        cell.occupy(placement)
        cell.publish(
            "task.assigned",
            task.request,
            node=node.id,
            hostname=node.attribute("hostname"),
            resources=format_amounts(task.request.resources),
            ports=placement.dynamic_ports,
            gpus=placement.gpus,
            after=must_stop_before(cell, task, node),
            rounds=task.rounds(cell.now),
        )


def announce(cell, task):
    if not task.announced:
        task.announced = True
        resources, explanation = format_amounts(task.request.resources), explain(cell, task)
        cell.publish("task.waiting", task.request, resources=resources, explanation=explanation)


def fail_at_limits(cell, unit):
    reasons = {}
    for task in unit:
        if reached(cell.now, task.deadline):
            reasons[task] = "deadline_exceeded"
        elif reached(cell.now, task.last_round_at):
            reasons[task] = "max_rounds_exceeded"
    cell.fail_together(reasons, explain(cell, unit[0]))


def hold_back(cell, unit):
    if any(reached(cell.now, task.last_round_at) for task in unit) and not cell.behind:
        fail_at_limits(cell, unit)
        return
    cell.end_reservation(unit[0])
    for task in unit:
        if task.first_try is None and task.paused_at is None:
            task.paused_at = cell.now
        announce(cell, task)


def try_unit(cell, unit):
    for task in unit:
        if task.first_try is None:
            task.first_try = cell.now
        if task.paused_at is not None:
            task.paused_for, task.paused_at = task.paused_for + cell.now - task.paused_at, None
    if plan := plan_for(cell, unit):
        carry_out(cell, plan)
    elif any(reached(cell.now, task.last_round_at) for task in unit) and not cell.behind:
        fail_at_limits(cell, unit)
    else:
        for task in unit:
            announce(cell, task)
        if refusal(cell, unit, placed_as_seen_by(cell, unit)):
            cell.end_reservation(unit[0])
        else:
            review_reservation(cell, unit)


def is_too_late(cell, task):
    return any(reached(cell.now, each.deadline) for each in (cell.unit_of(task) if cell.is_tried(task) else [task]))


def take_turn(cell, task):
    unit = cell.unit_of(task)
    if is_too_late(cell, task):
        fail_at_limits(cell, unit)
    elif cell.is_tried(task):
        (hold_back if cell.is_held_back(unit) else try_unit)(cell, unit)
    else:
        announce(cell, task)


def evict_overdue(cell):
    overdue = [each for each in cell.placed if reached(cell.now, cell.ends_at(each)) and not cell.behind]
    for placement in sorted(overdue, key=cell.ends_at):
        cell.evict(placement, "runtime_exceeded")
        cell.review_gangs()


def run_round(cell):
    """A decision can move a gang in the queue. If the round has passed its new place, it waits for the next."""
    passed = ()
    while ahead := [task for task in cell.waiting if cell.position_of(task) > passed]:
        task = min(ahead, key=cell.position_of)
        passed = cell.position_of(task)
        take_turn(cell, task)
        cell.review_gangs()


def changes_something(cell, task):
    def state():
        return len(cell.decisions), cell.holders(), task.first_try

    before = state()
    take_turn(cell, task)
    cell.review_gangs()
    return state() != before


def run_sharing_round(cell):
    """The best turn that changes something is taken, and then all turns are worked out again."""
    while True:
        cell.standing = standing(cell)
        late = sorted((task for task in cell.waiting if is_too_late(cell, task)), key=cell.position_of)
        firsts = [task for task in cell.waiting if not cell.is_tried(task) or task is cell.unit_of(task)[0]]
        if not any(changes_something(cell, task) for task in late or sorted(firsts, key=cell.turn_of)):
            break
    cell.review_sharing()


def run_rounds(cell):
    """Run rounds until one changes nothing."""
    before = None
    while before != (before := (len(cell.decisions), cell.holders())):
        lapse(cell)
        lapse_advice(cell, cell.now)
        evict_overdue(cell)
        (run_sharing_round if cell.is_sharing else run_round)(cell)
        give_advice(cell)
        announce_drained(cell)


def next_round_at(cell):
    """The next instant at which the clock alone may change a decision."""
    times = [cell.stopped_at(entry) for entry in cell.stopping if cell.waiting or unfinished_drains(cell)]
    times += [lapses_at(cell, advice) for advice in cell.disruptions.open_advice()]
    times += map(cell.ends_at, cell.placed)
    times += [due_at(cell, node) for node in leased(cell)]
    for task in cell.waiting:
        times += [task.deadline, task.last_round_at, task.holds_out_until, task.may_reserve_at]
    if cell.is_sharing:
        times += [*cell.lingering.values(), *(task.arrived + cell.policy.reclaim_after for task in cell.waiting)]
    return min((time for time in times if time is not None and time > cell.now), default=None)
