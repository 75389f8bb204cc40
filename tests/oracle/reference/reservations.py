"""Keeping, dropping and taking a unit's reservation, after a try that failed."""

from tests.oracle.reference.domains import domains, in_one_domain
from tests.oracle.reference.plans import placed_as_seen_by
from tests.oracle.reference.room import Room
from tests.oracle.reference.rules import broken_rule, reservation_ahead, room_at, wanted_nodes
from tests.oracle.reference.search import search
from tests.oracle.reference.state import Reservation, reached


def can_serve(cell, task, node, placed, claims):
    return (
        wanted_nodes(cell, task, [node])
        and not broken_rule(cell, task, node, placed + claims)
        and not reservation_ahead(cell, task, node)
        and Room(node, []).holds([*(claim.task for claim in claims if claim.node is node), task])
    )


def closeness(task, node, placed):
    return Room(node, placed).worst_shortfall(task), node.id


def pick(cell, unit, choices):
    """The closest node for every member, out of that member's choices, or None."""
    placed, claims = placed_as_seen_by(cell, unit), []
    for task, nodes in choices.items():
        serving = [node for node in nodes if can_serve(cell, task, node, placed, claims)]
        if not serving:
            return None
        node = min(serving, key=lambda node: closeness(task, node, placed + claims))
        claims.append(Room(node, placed + claims).place(task))
    return {claim.task: claim.node for claim in claims}


def serves(cell, unit, seats):
    pinned = {task: [node] for task, node in seats.items()}
    return in_one_domain(cell, unit, seats.values()) and pick(cell, unit, pinned) is not None


def promised_times(cell):
    return sorted({cell.ends_at(each) for each in cell.placed} - {None})


def expected_start(cell, unit, seats):
    """When the nodes will all hold their members. None if they never will, or if no promise is what they wait for."""
    placed = placed_as_seen_by(cell, unit)
    parts = {node: [task for task in seats if seats[task] is node] for node in seats.values()}
    for time in [0, *promised_times(cell)]:
        if all(room_at(cell, time, unit, node, placed).holds(part) for node, part in parts.items()):
            return time or None
    return None


def search_seats(cell, unit, time=None):
    """Nodes that serve the unit, and that will hold it at that time if one is given."""
    placed = placed_as_seen_by(cell, unit)
    rooms = {node: room_at(cell, time, unit, node, placed) for node in cell.nodes.values() if time}

    def seat(task, node, claims):
        part = [*(claim.task for claim in claims if claim.node is node), task]
        if (time is None or rooms[node].holds(part)) and can_serve(cell, task, node, placed, claims):
            return Room(node, placed + claims).place(task)
        return None

    return next(filter(None, (search(unit, nodes, seat) for nodes in domains(cell, unit))), None)


def earliest_seats(cell, unit):
    found = (search_seats(cell, unit, time) for time in promised_times(cell))
    seats = next(filter(None, found), None)
    return seats if seats and expected_start(cell, unit, seats) else None


def closest_seats(cell, unit):
    first, placed = unit[0], placed_as_seen_by(cell, unit)

    def preference(node):
        return not can_serve(cell, first, node, placed, []), closeness(first, node, placed)

    picks = (pick(cell, unit, dict.fromkeys(unit, nodes)) for nodes in domains(cell, unit, preference))
    return next(filter(None, picks), None)


def unreserved_seats(cell, unit):
    """In a sharing cell, a task in no gang displaces nobody while it need not."""
    reserved = {node for each in cell.reservations for node in each.seats.values()}
    if not cell.is_sharing or unit[0].request.gang or len(reserved) * 10 >= len(cell.nodes):
        return None
    return pick(cell, unit, {unit[0]: [node for node in cell.nodes.values() if node not in reserved]})


def offered_seats(cell, unit):
    for node_ids in cell.choices.reservations(cell, unit):
        seats = {task: cell.nodes[node_id] for task, node_id in zip(unit, node_ids, strict=True)}
        if serves(cell, unit, seats):
            yield seats


def soonest(cell, unit, *options):
    """The first of the options with the earliest start."""
    options = filter(None, options)
    return min(options, key=lambda seats: expected_start(cell, unit, seats) or float("inf"), default=None)


def is_ahead_of_all(cell, unit):
    return all(cell.turn_of(unit[0]) <= cell.turn_of_holder(each) for each in cell.reservations)


def may_reserve(cell, unit):
    reserved = {node for each in cell.reservations for node in each.seats.values()}
    few_reserved = len(reserved) * 10 < len(cell.nodes)
    return reached(cell.now, unit[0].may_reserve_at) and (few_reserved or is_ahead_of_all(cell, unit))


def choose_seats(cell, unit):
    offer = next(offered_seats(cell, unit), None)
    if is_ahead_of_all(cell, unit) and (earliest := earliest_seats(cell, unit)):
        return soonest(cell, unit, offer, earliest)
    if offer and expected_start(cell, unit, offer):
        return offer
    return unreserved_seats(cell, unit) or closest_seats(cell, unit) or offer or search_seats(cell, unit)


def review_reservation(cell, unit):
    held = cell.reservation_of(unit[0])
    if held and serves(cell, unit, held.seats):
        seats = held.seats
        if is_ahead_of_all(cell, unit):
            seats = soonest(cell, unit, seats, *offered_seats(cell, unit), earliest_seats(cell, unit))
    else:
        cell.end_reservation(unit[0])
        seats = may_reserve(cell, unit) and choose_seats(cell, unit)
    if seats:
        cell.end_reservation(unit[0])
        for node in seats.values():
            cell.end_reservation_on(node)
        start, is_extra = expected_start(cell, unit, seats), not cell.needed_members(unit[0])
        cell.reservations.append(Reservation(seats, cell.position_of(unit[0]), start, is_extra))
