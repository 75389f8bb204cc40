"""Works out what could help a unit that found no place, and parks it until then."""

from collections.abc import Sequence

from placement_worker.engine.queue.equivalence import HelpedBy
from placement_worker.engine.queue.unschedulable import subscriptions
from placement_worker.engine.scheduling.prospect import Prospect
from placement_worker.rules.rule import Change


def park_gang(prospect: Prospect, old_nodes: Sequence[str], helped_by: HelpedBy) -> None:
    """`old_nodes` have the tasks that its members would replace. Call it before those are booked again."""
    unit, kinds = prospect.unit, prospect.kinds
    changes = subscriptions(unit.first, None, old_nodes)
    for task in (*(kind[0] for kind in kinds), *unit.replacers):
        changes += subscriptions(task, None, ())
    if prospect.in_doubt:
        changes.append(Change.EVERY_ROUND)

    # If one kind has too few places, nothing helps but a place for that kind.
    stuck = prospect.at_most.stuck if HelpedBy.ROOM in helped_by else prospect.empty.stuck
    if stuck is not None and not (HelpedBy.RESERVATION in helped_by and len(kinds) > 1):
        kinds = [kinds[stuck]]
    at_once = 1 if old_nodes else sum(map(len, kinds))
    prospect.state.queue.unschedulable.add_gang(unit.first, kinds, changes, helped_by, at_once)
