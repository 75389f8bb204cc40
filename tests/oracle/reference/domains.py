"""The values of a gang's `within`."""

from tests.oracle.reference.plans import placed_as_seen_by
from tests.oracle.reference.rules import failed_check, rank, wanted_nodes


def domains(cell, unit, first_member_key=lambda node: node.id, as_if_empty=False):
    """The sets of nodes that the unit may use, in the order to try them."""
    nodes = list(cell.nodes.values())
    within = unit[0].gang and unit[0].request.gang.within
    if not within:
        return [nodes]
    fixed = [member.node.attribute(within) for member in cell.staying_members(unit) if not as_if_empty]
    values = [value for value in fixed if value is not None][:1]
    values = values or [node.attribute(within) for node in sorted(nodes, key=first_member_key)]
    return [
        [node for node in nodes if node.attribute(within) == value]
        for value in dict.fromkeys(values)
        if value is not None
    ]


def ranked_domains(cell, unit):
    """In the order in which the first member ranks their nodes."""
    first, placed = unit[0], placed_as_seen_by(cell, unit)

    def preference(node):
        can_take = wanted_nodes(cell, first, [node]) and not failed_check(cell, first, node, placed)
        return not can_take, rank(cell, first, node, placed)

    return domains(cell, unit, preference)


def in_one_domain(cell, unit, nodes):
    return any(all(node in domain for node in nodes) for domain in domains(cell, unit))
