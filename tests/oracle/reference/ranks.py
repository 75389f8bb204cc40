"""The one rank of a sharing cell, for placed tasks and for waiting ones."""

from collections import Counter
from fractions import Fraction
from typing import NamedTuple

from tests.oracle.reference.admission import capacity, total
from tests.oracle.reference.queues import guarantee, share
from tests.oracle.reference.state import without


class Rank(NamedTuple):
    """The best sorts first."""

    is_borrowed: bool
    minus_priority: int
    level: Fraction


def band(task):
    return task.spec.preemptible, -task.spec.priority


def core_of(task, placed):
    """The placed members of its gang, in its queue and band, that count as one task."""
    mates = [each for each in placed if task.gang and each.task.gang == task.gang]
    mates = [each for each in mates if (each.task.queue, band(each.task)) == (task.queue, band(task))]
    return mates and mates[: mates[0].task.request.gang.min]


def line(cell, queue):
    """A queue's placed tasks in order, as lists of those that count as one."""
    entries = []
    for each in sorted((each for each in cell.placed if each.task.queue == queue), key=lambda each: band(each.task)):
        core = core_of(each.task, cell.placed)
        if each not in core:
            entries.append([each])
        elif each is core[0]:
            entries.append(core)
    return entries


def rank_behind(cell, tasks, before, ranks):
    """The rank of these tasks, as one, behind those placements of their line. `ranks` has the ranks of those."""
    first, needs = tasks[0], total(tasks)
    promised = guarantee(cell, first.queue)
    use = total(each.task for each in before) + needs
    taken = total(each.task for each in before if not ranks[each].is_borrowed) + needs
    fits = needs.keys() & promised.keys() and all(taken[name] <= promised[name] for name in promised)
    if fits and not any(ranks[each].is_borrowed for each in core_of(first, cell.placed) if each in ranks):
        return Rank(False, -first.spec.priority, max(Fraction(use[name], promised[name]) for name in promised))
    beyond = use - Counter(promised)
    level = max((Fraction(beyond[name], amount) for name, amount in capacity(cell).items()), default=0)
    return Rank(True, -first.spec.priority, level / share(cell, first.queue))


def placed_ranks(cell):
    ranks = {}
    for queue in {each.task.queue for each in cell.placed}:
        before = []
        for entry in line(cell, queue):
            ranks |= dict.fromkeys(entry, rank_behind(cell, [each.task for each in entry], before, ranks))
            before += entry
    return ranks


def offer_rank(cell, unit, ranks):
    """As if it were placed now, at the end of its band."""
    first, replaced = unit[0], [old for task in unit for old in cell.replaced_by(task)]
    before = [each for each in cell.placed if each.task.queue == first.queue and band(each.task) <= band(first)]
    return rank_behind(cell, unit, without(before, replaced), ranks)
