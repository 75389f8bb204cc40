"""Brute force: every way to give each member a node."""

from itertools import islice

from placement_worker.events.model import GPU

MOST_STEPS = 2000  # enough for four members on six nodes. Beyond it, a fit that isn't offered goes unnoticed


def hardest_first(unit):
    """GPU shares and ports are chosen member by member, and small ones would get in the way of large ones."""
    if any(task.counts_tasks for task in unit):
        return unit
    return sorted(unit, key=lambda task: (-task.needs.get(GPU, 0), not task.spec.static_ports))


def search(members, nodes, seat):
    """A node for each member, or None. `seat(task, node, taken)` is its placement there beside those taken, or None."""

    def steps(taken):
        yield taken
        if len(taken) < len(members):
            for node in nodes:
                if placement := seat(members[len(taken)], node, taken):
                    yield from steps([*taken, placement])

    for taken in islice(steps([]), MOST_STEPS // max(1, len(nodes))):
        if len(taken) == len(members):
            return {each.task: each.node for each in taken}
    return None
