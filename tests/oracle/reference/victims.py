"""Whom a task would evict, and on which node."""

from dataclasses import dataclass

from tests.oracle.reference.rules import failed_check, wishes
from tests.oracle.reference.state import gang_mates, may_evict, without


@dataclass(eq=False)
class Victim:
    """Tasks that are put back together: one alone, or a gang without its spare members."""

    tasks: list
    evicted: list  # all that leave if these do, oldest first


def cost(evicted):
    return max((each.task.spec.priority for each in evicted), default=float("-inf")), len(evicted)


def evictable(task, placed):
    others = [each for each in placed if not task.gang or each.task.gang != task.gang]
    return [each for each in others if may_evict([task], each, placed)]


def possible_victims(task, node, placed):
    """In the order in which they are put back."""
    here = [each for each in placed if each.node is node]
    victims = []
    for each in [each for each in evictable(task, placed) if each in here]:
        gang = gang_mates(each, placed)
        least = (gang[0].task.gang and gang[0].task.request.gang.min) or len(gang)
        newest_first = [mate for mate in reversed(gang) if mate in here]
        spare = newest_first[: max(0, len(gang) - least)]
        if each in spare:
            victims.append(Victim([each], [each]))
        elif each is newest_first[-1]:
            victims.append(Victim(without(gang, spare), gang))

    def dearness(victim):
        priority, count = cost(victim.evicted)
        return -priority, -count, placed.index(victim.evicted[0])

    return sorted(victims, key=dearness)


def victims_on(cell, task, node, placed):
    victims, evicted = possible_victims(task, node, placed), []
    gone = [each for victim in victims for each in victim.tasks]
    for victim in victims:
        if victim.tasks[0] in evicted:
            continue  # a spare member, whose whole gang goes
        if failed_check(cell, task, node, without(placed, without(gone, victim.tasks))):
            evicted += victim.evicted
        else:
            gone = without(gone, victim.tasks)
    return evicted if evicted and not failed_check(cell, task, node, without(placed, evicted)) else []


def preempt(cell, task, nodes, placed):
    """The node to take and the tasks to evict for it."""

    def damage(option):
        node, victims = option
        return cost(victims), wishes(cell, task, node, without(placed, victims)), node.id

    options = [(node, victims) for node in nodes if (victims := victims_on(cell, task, node, placed))]
    return min(options, key=damage, default=(None, []))
