"""The nodes that a compact gang keeps to, if its members are alike."""

from tests.oracle.reference.plans import placed_as_seen_by
from tests.oracle.reference.rules import failed_check, visible_room, wanted_nodes


def places(cell, task, nodes, placed):
    """How many tasks like this one the nodes have room for, if that is below a thousand on each."""
    count = 0
    for node in wanted_nodes(cell, task, nodes):
        here = list(placed)
        for _ in range(1000):
            if failed_check(cell, task, node, here):
                break
            here.append(visible_room(cell, task, node, here).place(task))
            count += 1
    return count


def value_of(node, attribute):
    """Nodes without the attribute are each a value, after the named ones."""
    value = node.attribute(attribute)
    return (False, value) if value is not None else (True, node.id)


def fewest_values(cell, unit, wanted, nodes):
    """The values to take for that many members, as (how far they fall short, the nodes)."""
    attribute, placed = unit[0].request.gang.compact, placed_as_seen_by(cell, unit)
    groups = {}
    for node in nodes:
        groups.setdefault(value_of(node, attribute), []).append(node)
    room = {value: places(cell, unit[0], group, placed) for value, group in sorted(groups.items())}
    fit = min(wanted, sum(room.values()))
    used = {value_of(each.node, attribute) for each in cell.staying_members(unit)} & room.keys()
    new = []
    while (missing := fit - sum(room[value] for value in [*used, *new])) > 0:
        others = [value for value in room if value not in used and value not in new]
        enough = [value for value in others if room[value] >= missing]
        new.append(min(enough, key=room.get) if enough else max(others, key=room.get))
    tightness = (room[new[0]], new[0]) if len(new) == 1 else ()
    return (-fit, len(new), tightness), [node for value in [*used, *new] for node in groups[value]]


def compact_nodes(cell, unit, domains):
    wanted = len(cell.waiting_members(unit[0]))
    options = [fewest_values(cell, unit, wanted, nodes) for nodes in domains]
    return min(options, key=lambda option: option[0], default=(None, []))[1]
