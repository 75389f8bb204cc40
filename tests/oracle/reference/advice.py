"""Advice to move: for drains and on request. It lapses, and a drain comes to an end."""

from copy import copy

from msgspec.structs import replace

from placement_worker.events.model import TaskRef
from tests.oracle.reference.room import Room
from tests.oracle.reference.rules import failed_check, rank
from tests.oracle.reference.state import reached, without


def has_waiting_replacement(cell, task):
    return any(
        (other.ref.task == task.ref.task and other.ref.attempt > task.ref.attempt) or other.request.replaces == task.ref
        for other in cell.waiting
    )


def is_movable(task):
    return task.spec.movable and not task.gang


def is_on_its_way(cell, placement):
    return cell.disruptions.advice_for(placement) or has_waiting_replacement(cell, placement.task)


def has_budget(cell, task):
    return cell.disruptions.count(task) < (task.spec.max_disrupted or 1)


def ask(cell, event):
    ref = TaskRef(event.task, event.attempt)
    for placement in cell.placed:
        if placement.task.ref == ref and is_movable(placement.task):
            cell.move_requests.pop(placement, None)
            cell.move_requests[placement] = event


def with_advice_followed(cell):
    placed = cell.booked
    for advice in cell.disruptions.open_advice():
        if node := cell.nodes.get(advice.to):
            placed = without(placed, [advice.placement])
            placed.append(Room(node, placed).place(advice.task))
    return placed


def destination(cell, placement, wanted=None):
    task, placed = copy(placement.task), without(with_advice_followed(cell), [placement])
    task.rewrite(replace(task.request, preferred_node=None))
    if held := getattr(task.request, "ports", ()):  # an adoption lists the dynamic ports that it needs
        task.rewrite(replace(task.request, spec=replace(task.spec, ports=len(held))))
    task.is_moving = True
    others = [node for node in cell.nodes.values() if node is not placement.node and wanted in (None, node.id)]
    fitting = [node for node in others if not failed_check(cell, task, node, placed)]
    return min(fitting, key=lambda node: rank(cell, task, node, placed), default=None)


def advise(cell, placement, reason, wanted=None):
    if node := destination(cell, placement, wanted):
        cell.disruptions.advised(placement, node.id, cell.now)
        cell.publish("task.move", placement.task.request, **{"from": placement.node.id}, to=node.id, reason=reason)
    return node is not None


def advise_one(cell):
    draining = [each for each in cell.placed if each.node.state == "draining" and is_movable(each.task)]
    for placement in sorted(draining, key=lambda each: (each.lapsed_at, -each.task.spec.priority)):
        is_due = not is_on_its_way(cell, placement) and has_budget(cell, placement.task)
        if is_due and advise(cell, placement, "drain"):
            return True
    for placement, event in list(cell.move_requests.items()):
        if placement not in cell.placed or is_on_its_way(cell, placement):
            del cell.move_requests[placement]
        elif has_budget(cell, placement.task):
            del cell.move_requests[placement]
            if advise(cell, placement, event.reason, event.to):
                return True
    return False


def give_advice(cell):
    """Each piece may help a task that was passed, so the drains start again after it."""
    while advise_one(cell):
        pass


def unfinished_drains(cell):
    return [node for _, node in sorted(cell.nodes.items()) if node.state == "draining" and not node.is_drained]


def announce_drained(cell):
    in_use = {each.node.id for each in cell.placed} | {entry.node_id for entry in cell.stopping}
    for node in unfinished_drains(cell):
        if node.id not in in_use:
            node.is_drained = True
            cell.record("node.status", node=node.id, status="drained")


def lapses_at(cell, advice):
    if not cell.policy.move_timeout or has_waiting_replacement(cell, advice.task):
        return None
    time = advice.advised_at + cell.policy.move_timeout
    return time if cell.input_time is None or time <= cell.input_time else None


def lapse_advice(cell, now):
    due = [each for each in cell.disruptions.open_advice() if reached(now, lapses_at(cell, each)) and not cell.behind]
    cell.disruptions.end(lambda each: each in due)
    for advice in due:
        advice.placement.lapsed_at = now if advice.placement.node.state == "draining" else 0
