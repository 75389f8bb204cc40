"""The checks that don't depend on where other tasks are placed."""

import re

from tests.oracle.reference.labels import satisfies

MOST_STOPPING = 1000


def tolerates(task, taint):
    """The histories keep to patterns that `re` reads as RE2 does."""
    return any(
        each == taint if isinstance(each, str) else re.fullmatch(each.matches, taint) for each in task.spec.tolerations
    )


def broken_node_rules(cell, task, node):
    stopping = sum(entry.node_id == node.id for entry in cell.stopping)
    if node.state != "ready" or node.health != "alive" or stopping > MOST_STOPPING:
        yield "state"
    if not all(tolerates(task, taint) for taint in node.taints):
        yield "taint"
    role = cell.policy.roles.get(task.spec.role)
    if role and (role.suppressed or (role.any_of and not satisfies(node, role.any_of))):
        yield "role"
    for index, constraint in enumerate(task.spec.constraints):
        if not satisfies(node, constraint):
            yield f"constraint:{index}"
