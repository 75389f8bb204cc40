"""The order of a sharing cell's waiting tasks, which follows from its present state alone."""

from dataclasses import dataclass

from tests.oracle.reference.admission import refusal
from tests.oracle.reference.domains import domains
from tests.oracle.reference.plans import placed_as_seen_by
from tests.oracle.reference.ranks import offer_rank, placed_ranks
from tests.oracle.reference.room import Room
from tests.oracle.reference.rules import broken_rules
from tests.oracle.reference.search import hardest_first, search

LEFT_ASIDE = ("neighbors", "shunned", "skew")  # in an empty cell


@dataclass
class Standing:
    """Taken before a turn, and kept to during it."""

    ranks: dict  # of the placements, and of the waiting tasks that are tried
    turns: dict  # of the waiting tasks. The best sorts first


def fits_empty_cell(cell, unit):
    def seat(task, node, taken):
        is_barred = any(not rule.startswith(LEFT_ASIDE) for rule in broken_rules(cell, task, node, taken))
        room = Room(node, taken)
        # The test may be optimistic: the task's own static ports are not taken from its dynamic ones.
        has_ports = task.spec.ports <= len(room.free_ports()) and not {*task.spec.static_ports} & {*room.taken_ports}
        return room.place(task) if not is_barred and not room.lacks(task) and has_ports else None

    return any(search(hardest_first(unit), nodes, seat) for nodes in domains(cell, unit, as_if_empty=True))


def is_passed_over(cell, unit):
    return refusal(cell, unit, placed_as_seen_by(cell, unit)) or not fits_empty_cell(cell, unit)


def standing(cell):
    ranks, turns = placed_ranks(cell), {}
    highest = {}  # for each queue, class and priority, the level of the offers so far
    for task in sorted(cell.waiting, key=cell.position_of):
        unit, position = cell.unit_of(task), cell.position_of(task)
        if not cell.is_tried(task):
            turns[task] = (True, position)
        if task in turns:
            continue
        rank = offer_rank(cell, unit, ranks)
        kind = task.queue, rank.is_borrowed, rank.minus_priority
        level = max(rank.level, highest.get(kind, 0))
        if level > highest.get(kind, 0) and not is_passed_over(cell, unit):
            highest[kind] = level
        ranks |= dict.fromkeys(unit, rank)
        turns |= dict.fromkeys(unit, (False, rank._replace(level=level), position))
    return Standing(ranks, turns)
