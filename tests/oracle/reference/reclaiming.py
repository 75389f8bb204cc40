"""What the ranks of a sharing cell say about victims: who may be one, in which order they return, and their cost."""

from tests.oracle.reference.state import reached


def may_take(cell, task, placement):
    victim, ranks = placement.task, cell.standing.ranks
    if not task.spec.preempts or not victim.spec.preemptible or ranks[placement] <= ranks[task]:
        return False
    is_lower = victim.spec.priority < task.spec.priority
    if victim.queue == task.queue:
        return is_lower
    if not ranks[placement].is_borrowed:
        return False
    has_waited = reached(cell.now, cell.unit_of(task)[0].arrived + cell.policy.reclaim_after)
    return is_lower or (has_waited and (cell.policy.reclaim == "fair" or not ranks[task].is_borrowed))


def reason_for(task, placement):
    victim = placement.task
    return "reclaimed" if victim.queue != task.queue and victim.spec.priority >= task.spec.priority else "preempted"


def best_ranked(cell, placements):
    return min(placements, key=lambda each: (cell.standing.ranks[each], cell.placed.index(each)))


def by_rank(cell, victims):
    """Best first, then oldest. Those of one queue, class and priority share out their turns in the order given."""
    ranks = cell.standing.ranks

    def kind(victim):
        best = best_ranked(cell, victim.evicted)
        return best.task.queue, ranks[best].is_borrowed, ranks[best].minus_priority

    def turn(victim):
        return ranks[best_ranked(cell, victim.evicted)], cell.placed.index(victim.evicted[0])

    of_kind = {}
    for victim in victims:
        of_kind.setdefault(kind(victim), []).append(victim)
    return [of_kind[kind(victim)].pop(0) for victim in sorted(victims, key=turn)]


def shared_cost(cell, evicted):
    if not evicted:
        return ()
    ranks, best = cell.standing.ranks, best_ranked(cell, evicted)
    peers = [each for each in cell.placed if each.task.queue == best.task.queue]
    highest = max(ranks[each].level for each in peers if ranks[each].is_borrowed == ranks[best].is_borrowed)
    return not ranks[best].is_borrowed, best.task.spec.priority, -highest, len(evicted)
