"""How a move changes a group's spread, read from the engine's own scorers."""

from typing import NamedTuple, TypeAlias

import numpy as np

from placement_worker.cluster.cluster import Cluster
from placement_worker.cluster.columns import Column
from placement_worker.cluster.domains import Domains
from placement_worker.cluster.task import NEVER, Task
from placement_worker.events.model import Amounts, Spec
from placement_worker.rules.scorer import FewestForShare, FewestTasks
from placement_worker.selection.classes import SchedulingClass

Group: TypeAlias = tuple[str | None, str]
Replicas: TypeAlias = list[str]
"""The tasks of one group that have the same rules and needs."""


class Level(NamedTuple):
    scorer: FewestTasks | FewestForShare
    domains: Domains


def group_of(task: Task) -> Group:
    return task.request.job, task.request.spec.group


def spread_groups(cluster: Cluster) -> dict[Group, list[Replicas]]:
    groups: dict[Group, dict[tuple[Spec, Amounts], Replicas]] = {}
    for name, task in sorted(cluster.placed.items()):
        request = task.request
        if request.spec.rules and request.spec.args("spread"):
            groups.setdefault(group_of(task), {}).setdefault((request.spec, request.resources), []).append(name)
    return {group: list(kinds.values()) for group, kinds in groups.items()}


def levels_of(cluster: Cluster, kind: SchedulingClass) -> list[Level]:
    """Outermost first."""
    entries = kind.compiled.spec.args("spread")
    names = tuple([each if isinstance(each, str) else each.by for each in entries])
    domains = [cluster.nested_domains(names[:depth]) for depth, name in enumerate(names, 1) if name != "node"]
    if "node" in names:
        domains.append(cluster.domains("node"))
    scorers = [each for each in kind.compiled.scorers if isinstance(each, FewestTasks | FewestForShare)]
    return [Level(*pair) for pair in zip(scorers, domains, strict=True)]


def better_rows(cluster: Cluster, levels: list[Level], row: int) -> Column:
    """For a task that is lifted off the row: the rows that cost less at the level where their way parts from its."""
    every = cluster.every
    better, together = np.zeros(every.stop, np.bool_), np.ones(every.stop, np.bool_)
    for scorer, domains in levels:
        better |= together & (scorer.cost(every) < scorer.cost(row))
        together &= domains.codes[every] == domains.code_at[row]
    return better


def harmless_rows(cluster: Cluster, levels: list[Level], row: int) -> Column:
    """For a lifted task: the rows that leave every outer level as it is, and the innermost no worse."""
    every, (*outer, last) = cluster.every, levels
    harmless: Column = last.scorer.cost(every) <= last.scorer.cost(row)
    if outer:
        harmless &= outer[-1].domains.codes[every] == outer[-1].domains.code_at[row]
    return harmless


def crowded(levels: list[Level], rows: Column, open_rows: Column) -> Column:
    """Indexes into `rows` of the tasks that one of the open rows may suit better, the most crowded first."""
    if not len(open_rows):
        return open_rows
    may_gain, costs, parents = np.zeros(len(rows), np.bool_), [], None
    for scorer, domains in levels:
        costs.append(scorer.cost(rows))
        if parents is None:
            least = scorer.cost(open_rows).min()
        else:
            least = np.full(parents.count, 2 * NEVER - 1)
            np.minimum.at(least, parents.codes[open_rows], scorer.cost(open_rows))
            least = least[parents.codes[rows]]
        may_gain |= costs[-1] - isinstance(scorer, FewestTasks) > least  # a plain count includes the task itself
        parents = domains
    order = np.lexsort([-cost for cost in reversed(costs)])
    return order[may_gain[order]]
