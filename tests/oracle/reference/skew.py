"""`skew`: a hard spread."""

from tests.oracle.reference.eligibility import broken_node_rules
from tests.oracle.reference.labels import matches


def is_honored(rule, check):
    kind = "constraint" if check == "role" else check.partition(":")[0]
    return check in rule.honor or kind in rule.honor


def is_eligible(cell, rule, task, node):
    has_attributes = all(node.attribute(each.by) is not None for each in task.spec.args("skew"))
    return has_attributes and not any(is_honored(rule, check) for check in broken_node_rules(cell, task, node))


def keeps_skew(cell, rule, task, node, placed):
    def is_counted(other):
        if rule.match is None:
            return (other.job, other.spec.group) == (task.job, task.spec.group)
        return matches(other, rule.match)

    if node.attribute(rule.by) is None:
        return False
    eligible = [each for each in cell.nodes.values() if is_eligible(cell, rule, task, each)]
    taken = [each.node.attribute(rule.by) for each in placed if each.node in eligible and is_counted(each.task)]
    values = {each.attribute(rule.by) for each in eligible}
    lowest = min(map(taken.count, values)) if len(values) >= rule.min_values else 0
    return taken.count(node.attribute(rule.by)) + is_counted(task) - lowest <= rule.max
