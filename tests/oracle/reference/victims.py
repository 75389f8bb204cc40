"""Whom a task would evict, and on which node."""

from dataclasses import dataclass

from tests.oracle.reference.admission import passed_limits
from tests.oracle.reference.queues import path
from tests.oracle.reference.reclaiming import by_rank, may_take, shared_cost
from tests.oracle.reference.rules import failed_check, wishes
from tests.oracle.reference.state import gang_mates, may_evict, running, without


@dataclass(eq=False)
class Victim:
    """Tasks that are put back together: one alone, or a gang without its spare members."""

    tasks: list
    evicted: list  # all that leave if these do, oldest first


def priority_and_count(evicted):
    return max((each.task.spec.priority for each in evicted), default=float("-inf")), len(evicted)


def cost(cell, evicted):
    return shared_cost(cell, evicted) if cell.is_sharing else priority_and_count(evicted)


def takeable(cell, task, placed):
    """In a sharing cell some members of a gang may be, while others are not."""
    others = [each for each in running(placed) if not task.gang or each.task.gang != task.gang]
    if cell.is_sharing:  # the unit's own placements, which have no rank yet, are of its gang
        return [each for each in others if may_take(cell, task, each)]
    return [each for each in others if may_evict([task], each, placed)]


def possible_victims(cell, allowed, here, placed):
    """Those of the allowed placements that are here, in the order in which they are put back."""
    here = [each for each in here if each in allowed]
    victims = []
    for each in here:
        gang = gang_mates(each, placed)
        least = (gang[0].task.gang and gang[0].task.request.gang.min) or len(gang)
        newest_first = [mate for mate in reversed(gang) if mate in here]
        spare = newest_first[: max(0, len(gang) - least)]
        if each in spare:
            victims.append(Victim([each], [each]))
        elif each is newest_first[-1] and all(mate in allowed for mate in gang):
            victims.append(Victim(without(gang, spare), gang))

    def dearness(victim):
        priority, count = priority_and_count(victim.evicted)
        return -priority, -count, placed.index(victim.evicted[0])

    victims.sort(key=dearness)
    return by_rank(cell, victims) if cell.is_sharing else victims


def evictable(cell, task, placed):
    """All that could leave some node for it."""
    allowed = takeable(cell, task, placed)
    on_nodes = ([each for each in allowed if each.node is node] for node in cell.nodes.values())
    return [each for here in on_nodes for one in possible_victims(cell, allowed, here, placed) for each in one.evicted]


def not_put_back(victims, placed, is_in_the_way):
    """Take all away, and put each back that may stay. Empty if even that is not enough."""
    gone, evicted = [each for victim in victims for each in victim.tasks], []
    for victim in victims:
        if victim.tasks[0] in evicted:
            continue  # a spare member, whose whole gang goes
        if is_in_the_way(without(placed, without(gone, victim.tasks))):
            evicted += without(victim.evicted, evicted)
        else:
            gone = without(gone, victim.tasks)
    return evicted if evicted and not is_in_the_way(without(placed, evicted)) else []


def victims_under_limit(cell, unit, placed):
    highest, _ = passed_limits(cell, unit, placed)[-1]
    allowed = [each for each in placed if all(each in takeable(cell, task, [each]) for task in unit)]
    victims = possible_victims(cell, allowed, [each for each in placed if highest in path(each.task.queue)], placed)
    return not_put_back(victims, placed, lambda staying: passed_limits(cell, unit, staying))


def preempt(cell, task, nodes, placed):
    """The node to take and the tasks to evict for it."""
    allowed = takeable(cell, task, placed)

    def victims_on(node):
        victims = possible_victims(cell, allowed, [each for each in placed if each.node is node], placed)
        return not_put_back(victims, placed, lambda staying: failed_check(cell, task, node, staying))

    def damage(option):
        node, victims = option
        return cost(cell, victims), wishes(cell, task, node, without(placed, victims)), node.id

    options = [(node, victims) for node in nodes if (victims := victims_on(node))]
    return min(options, key=damage, default=(None, []))
