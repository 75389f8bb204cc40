"""Which nodes can take a task, and which of them is best. `placed` is the placements to judge by."""

from fractions import Fraction

from tests.oracle.reference.eligibility import broken_node_rules
from tests.oracle.reference.labels import satisfies
from tests.oracle.reference.neighbors import has_neighbors, is_shunned
from tests.oracle.reference.room import Room
from tests.oracle.reference.skew import keeps_skew
from tests.oracle.reference.state import may_evict, outranks, reached, running

FAILURES_TO_AVOID = 5


def tasks_of(placed, job, group=None):
    return [each for each in placed if each.task.job == job and group in (None, each.task.spec.group)]


def count_beside(node, attribute, placements):
    return sum(each.node.attribute(attribute) == node.attribute(attribute) for each in placements)


def broken_rules(cell, task, node, placed):
    """The checks before the resources that the node fails, in order."""
    spec, placed = task.spec, running(placed)
    yield from broken_node_rules(cell, task, node)
    for index, rule in enumerate(spec.args("distinct")):
        peers = tasks_of(placed, task.job, spec.group if rule.scope == "group" else None)
        if node.attribute(rule.by) is None or count_beside(node, rule.by, peers) >= rule.limit:
            yield f"distinct:{index}"
    for index, rule in enumerate(spec.args("neighbors")):
        if not has_neighbors(rule, task, node, placed):
            yield f"neighbors:{index}"
    if is_shunned(task, node, placed):
        yield "shunned"
    for index, rule in enumerate(spec.args("skew")):
        if not keeps_skew(cell, rule, task, node, placed):
            yield f"skew:{index}"
    if spec.revocable and not node.revocable:
        yield "revocable"


def broken_rule(cell, task, node, placed):
    return next(broken_rules(cell, task, node, placed), None)


def reservation_ahead(cell, task, node):
    held = next((each for each in cell.reservations if node in each.seats.values()), None)
    return held if held and (task.is_moving or cell.turn_of_holder(held) < cell.turn_of(task)) else None


def binds(cell, reservation, task):
    promise = task.spec.max_runtime
    ends_in_time = promise and reservation.start and cell.now + promise <= reservation.start
    return not ends_in_time and not outranks(reservation.seats, task)


def room_at(cell, time, unit, node, placed):
    """Once the promises up to then are kept, and the tasks that the unit could preempt are gone."""
    staying = [each for each in placed if each.node is node and not reached(time, cell.ends_at(each))]
    own_gang = [each for each in staying if each.task.gang and each.task.gang == unit[0].gang]
    return Room(node, [each for each in staying if each in own_gang or not may_evict(unit, each, placed)])


def visible_room(cell, task, node, placed):
    room, reservation = Room(node, placed), reservation_ahead(cell, task, node)
    if reservation and binds(cell, reservation, task):
        holders = [holder for holder, seat in reservation.seats.items() if seat is node]
        if reservation.start:
            room.set_aside_later(holders, room_at(cell, reservation.start, list(reservation.seats), node, placed))
        else:
            for holder in holders:
                room.set_aside(holder)
    return room


def failed_check(cell, task, node, placed):
    if rule := broken_rule(cell, task, node, placed):
        return rule
    room = Room(node, placed)
    for name in room.lacks(task):
        return f"resource:{name}"
    if not room.has_ports(task):
        return "ports"
    if not visible_room(cell, task, node, placed).fits(task):
        return "reserved"
    return None


def usage(cell, node, placed):
    room, capacity = Room(node, placed), node.capacity
    weights = {name: weight for name, weight in cell.policy.weights if name in capacity}
    if not weights:
        return 0
    shares = {name: (capacity[name] - room.ordinary[name]) / capacity[name] for name in weights}
    return round(sum(weights[name] * shares[name] for name in weights) / sum(weights.values()), 9)


def fullness(level, value, count):
    """Values without a share come last."""
    shares = dict(level.shares)
    share = shares.get(value, shares.get("*"))
    return (True, count) if share is None else (False, (count + 1) / Fraction(str(share)))


def wishes(cell, task, node, placed):
    """A key by which the node that the task likes best sorts first."""
    spec = task.spec
    peers = tasks_of(running(placed), task.job, spec.group)
    failures = sum((job, node_id) == (task.job, node.id) for job, node_id, _ in cell.failures)
    key = [node.id != task.request.preferred_node, failures >= FAILURES_TO_AVOID]
    branch = peers
    for level in spec.args("spread"):
        attribute = level if isinstance(level, str) else level.by
        value = node.attribute(attribute) or ""
        branch = [peer for peer in branch if (peer.node.attribute(attribute) or "") == value]
        if attribute != "node":
            key.append(len(branch) if isinstance(level, str) else fullness(level, value, len(branch)))
    key.append(-sum(affinity.weight for affinity in spec.affinities if satisfies(node, affinity.constraint)))
    if "node" in spec.args("spread"):
        key.append(count_beside(node, "node", peers))
    return key


def rank(cell, task, node, placed):
    """The task's wishes, then the strategy, then the id."""
    key = wishes(cell, task, node, placed)
    if (task.spec.strategy or cell.policy.strategy) == "fair":
        key += [usage(cell, node, placed), count_beside(node, "node", running(placed))]
    else:
        key.append(-usage(cell, node, placed))
    return [*key, node.id]


def wanted_nodes(cell, task, nodes):
    """While a task holds out, only its preferred node will do."""
    if cell.now < task.holds_out_until:
        return [node for node in nodes if node.id == task.request.preferred_node]
    return nodes
