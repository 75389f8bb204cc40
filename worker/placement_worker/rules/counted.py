"""The tasks that a rule counts: how to tally them, where they are, and when their number may change."""

from abc import ABC, abstractmethod

from msgspec import Struct

from placement_worker.cluster.cluster import Cluster
from placement_worker.cluster.domains import Domains
from placement_worker.cluster.selectors import TaskSelector
from placement_worker.cluster.shuns import Shun
from placement_worker.cluster.tallies import Tally
from placement_worker.cluster.task import NO_PRIORITY, Task
from placement_worker.rules.rule import Change, Gated, Notice, Subscription

_MOST_LABELS = 64  # to subscribe to


class Counted(ABC):
    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster

    @abstractmethod
    def tally(self, domains: Domains) -> Tally: ...

    @abstractmethod
    def rows(self) -> list[int]:
        """At least those that hold one."""

    @abstractmethod
    def describe(self) -> str:
        """Such as "job web"."""

    def may_include(self, job: str | None) -> bool:
        """False if no task of this job is among them."""
        return True

    def may_be_evicted(self, reach: int) -> bool:
        return self.cluster.preemptible.has_any_below(reach)


class OfJob(Counted):
    """A job's tasks, or those of one group of it."""

    def __init__(self, cluster: Cluster, job: str, group: str | None = None) -> None:
        self.cluster, self._job, self._group = cluster, job, group

    def tally(self, domains: Domains) -> Tally:
        return self.cluster.jobs.tally(self._job, self._group, domains)

    def rows(self) -> list[int]:
        return self.cluster.jobs.rows(self._job)

    def describe(self) -> str:
        return f"job {self._job}"

    def may_include(self, job: str | None) -> bool:
        return job == self._job

    def may_be_evicted(self, reach: int) -> bool:
        return self.cluster.preemptible.has_any_of(self._job, reach)


class Selected(Counted):
    def __init__(self, cluster: Cluster, selector: TaskSelector) -> None:
        self.cluster, self._selector = cluster, selector

    def tally(self, domains: Domains) -> Tally:
        return self.cluster.cohorts().tally(self._selector, domains)

    def rows(self) -> list[int]:
        return self.cluster.cohorts().rows(self._selector)

    def describe(self) -> str:
        return f"tasks {self._selector.describe()}"

    def may_include(self, job: str | None) -> bool:
        return self._selector.job in (None, job)


class Shunning(Counted):
    """The tasks that have this shun."""

    def __init__(self, cluster: Cluster, shun: Shun) -> None:
        self.cluster, self._shun = cluster, shun

    def tally(self, domains: Domains) -> Tally:
        return self.cluster.shuns.tally(self._shun, domains)

    def rows(self) -> list[int]:
        return list(self.cluster.shuns.rows.get(self._shun, ()))

    def describe(self) -> str:
        return f"a task that shuns tasks {self._shun.selector.describe()}"


def selected(cluster: Cluster, selector: TaskSelector) -> Counted:
    return Selected(cluster, selector) if selector.match or selector.job is None else OfJob(cluster, selector.job)


def changes_to(selector: TaskSelector) -> list[Notice]:
    """One of these happens whenever a selected task comes or goes."""
    if selector.job is not None:
        return [(Change.JOB_SHRANK, selector.job), (Change.JOB_GREW, selector.job)]
    labels = selector.required_labels
    if labels is None or len(labels) > _MOST_LABELS:
        return [Change.ANY_TASK]
    return [Change.GANG_GREW, *((Change.LABELLED, label) for label in labels)]


class Bounds(Struct, frozen=True, cache_hash=True):
    """How many selected tasks may share a value of the attribute. A group narrows a selector that is only a job."""

    selector: TaskSelector
    group: str | None
    by: str
    least: int
    most: int

    def changes(self, task: Task) -> list[Subscription]:
        """What can bring a count within bounds, or one of the task's reservation out of them."""
        changes, job = changes_to(self.selector), self.selector.job
        if only_falls := job is not None and not self.least:
            changes = [(Change.JOB_LEFT_NODE if self.by == "node" else Change.JOB_SHRANK, job)]
        if task.reserved is None:
            return [(Change.ATTRIBUTE, self.by), *(Gated(change, self) for change in changes)]
        crowded = [Gated((Change.JOB_GREW, job), Beside(task.reserved, self.by))] if only_falls else []
        return [(Change.ATTRIBUTE, self.by), *changes, *crowded]

    def opens(self, cluster: Cluster, row: int, came: bool) -> bool:
        if came and not self.least:
            return False
        job = self.selector.job
        counted = selected(cluster, self.selector) if self.group is None else OfJob(cluster, job or "", self.group)
        if counted.may_be_evicted(NO_PRIORITY):
            return True
        tally = counted.tally(cluster.domains(self.by))
        return bool(self.least <= tally.count_at[tally.domains.code_at[row]] <= self.most)


class Beside(Struct, frozen=True):
    """Opens for the nodes that share this one's value of the attribute."""

    node: str
    by: str

    def opens(self, cluster: Cluster, row: int, came: bool) -> bool:
        node, value = cluster.nodes.get(self.node), cluster.attributes.value
        return node is None or value(self.by, row) == value(self.by, node.row)
