"""`neighbors`: a task's own entries, and the mutual ones of placed tasks."""

from tests.oracle.reference.labels import matches


def counts(rule, task):
    return rule.job in (None, task.job) and matches(task, rule.match or ())


def counted_values(rule, placed):
    """The attribute's value for each task that the entry counts, where there is one."""
    values = (each.node.attribute(rule.by) for each in placed if counts(rule, each.task))
    return [value for value in values if value is not None]


def is_first(task, placed):
    return not any(counted_values(rule, placed) for rule in task.spec.args("neighbors") if rule.or_first)


def has_neighbors(rule, task, node, placed):
    value = node.attribute(rule.by)
    if value is None:
        return rule.allow_missing and rule.min == 0
    if rule.or_first and counts(rule, task) and is_first(task, placed):
        return True
    count = counted_values(rule, placed).count(value)
    return rule.min <= count and (rule.max is None or count <= rule.max)


def is_shunned(task, node, placed):
    return any(
        node.attribute(rule.by) is not None and node.attribute(rule.by) == each.node.attribute(rule.by)
        for each in placed
        for rule in each.task.mutual_rules
        if counts(rule, task)
    )
