"""Constraints, on a node's attributes or on a task's labels."""

from placement_worker.events.model import AnyOf
from placement_worker.events.operators import predicate


def holds(constraint, value_of):
    if isinstance(constraint, AnyOf):
        return any(all(holds(each, value_of) for each in group) for group in constraint.groups)
    return predicate(constraint)(value_of(constraint.attribute))


def satisfies(node, constraint):
    return holds(constraint, node.attribute)


def matches(task, match):
    return all(holds(constraint, dict(task.spec.labels).get) for constraint in match)
