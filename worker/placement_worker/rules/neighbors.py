"""`neighbors`: run near other tasks, or away from them. With `mutual`, they must also keep away from this one."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any

import numpy as np
from msgspec import Meta, Struct

from placement_worker.cluster.attributes import MISSING
from placement_worker.cluster.change_log import ChangeLog, per_change
from placement_worker.cluster.columns import Column, Rows
from placement_worker.cluster.selectors import TaskSelector
from placement_worker.cluster.shuns import Shun
from placement_worker.cluster.task import Task
from placement_worker.events.constraint_fields import Match
from placement_worker.events.fields import Attribute, Count, Name
from placement_worker.events.limits import MAX_COUNT_RULES, MAX_INTEGER
from placement_worker.events.values import BadValue, attribute_name, expected
from placement_worker.rules.counted import Bounds, Shunning, changes_to, selected
from placement_worker.rules.counting import CountFilter
from placement_worker.rules.filter import Filter, Scope, Widener, passing
from placement_worker.rules.rule import Change, Rule, RuleContext, StaticRule, Subscription

_NAMED_SHUNS = 3


class NeighborsArgs(Struct, frozen=True, omit_defaults=True):
    """How many tasks of a job, or with labels that match, must share the value of the attribute (node)."""

    job: Name | None = None
    by: Attribute = "node"
    min: Count = 0
    max: Count | None = None
    match: Match | None = None
    mutual: Annotated[bool, Meta(description="With max 0: those tasks must keep away from this one too")] = False
    or_first: Annotated[bool, Meta(description="With min 1: the first such task may go anywhere")] = False
    allow_missing: Annotated[bool, Meta(description="A node without the attribute counts 0 tasks")] = False

    @property
    def selector(self) -> TaskSelector:
        return TaskSelector(self.job, self.match or ())

    @property
    def most(self) -> int:
        return MAX_INTEGER if self.max is None else self.max


class Neighbors(Rule[tuple[NeighborsArgs, ...]]):
    field = "neighbors"
    Args = Annotated[tuple[NeighborsArgs, ...], Meta(max_length=MAX_COUNT_RULES)]

    def reads_job_for(self, args: tuple[NeighborsArgs, ...]) -> bool:
        return any(each.or_first and each.job is not None for each in args)

    def stored_format(self, args: tuple[NeighborsArgs, ...]) -> int:
        return 1 if all(each == NeighborsArgs(each.job, each.by, each.min, each.max) for each in args) else 2

    def check(self, args: tuple[NeighborsArgs, ...]) -> None:
        for index, each in enumerate(args):
            if each.job is None and each.match is None:
                raise BadValue("this field is required, unless match is given").inside(index, "job")
            if each.max is not None and each.max < each.min:
                raise expected(f"min ({each.min}) or more", each.max).inside(index, "max")
            if each.mutual and each.max != 0:
                raise BadValue("needs max to be 0").inside(index, "mutual")
            if each.or_first and each.min != 1:
                raise BadValue("needs min to be 1").inside(index, "or_first")

    def filters(self, args: tuple[NeighborsArgs, ...], context: RuleContext) -> Sequence[Filter]:
        counts = []
        for index, each in enumerate(args):
            counted, most = selected(context.cluster, each.selector), each.most
            count = f"at least {each.min}" if each.max is None else f"{each.min} to {each.max}"
            words = f"{count} of {counted.describe()} on the same {attribute_name(each.by)}"
            counts.append(
                CountFilter(f"neighbors:{index}", words, counted, each.by, each.min, most, each.allow_missing)
            )
        seeking = [count for each, count in zip(args, counts, strict=True) if each.or_first]
        return [
            OrFirst(count, seeking, context.cluster.log)
            if each.or_first and each.selector.selects(context.identity)
            else count
            for each, count in zip(args, counts, strict=True)
        ]

    def shuns(self, args: tuple[NeighborsArgs, ...]) -> Sequence[Shun]:
        return [Shun(each.selector, each.by) for each in args if each.mutual]

    def requeue_on(self, args: tuple[NeighborsArgs, ...], task: Task) -> Sequence[Subscription]:
        changes: list[Subscription] = []
        for each in args:
            if each.or_first:  # the last such task to leave opens every node
                changes += [(Change.ATTRIBUTE, each.by), *changes_to(each.selector)]
            else:
                changes += Bounds(each.selector, None, each.by, each.min, each.most).changes(task)
        return changes


class OrFirst(Filter):
    """While none of the task's `or_first` entries counts any task, every node with the attribute passes."""

    def __init__(self, count: CountFilter, seeking: Sequence[CountFilter], log: ChangeLog) -> None:
        self.name, self.by, self._count, self._seeking = count.name, count.by, count, seeking
        self._log = log

    def passes(self, rows: Rows) -> Any:
        return self._has_attribute(rows) if self._has_no_mates() else self._count.passes(rows)

    def for_one_row(self) -> Callable[[int], Any]:
        is_first, passes = per_change(self._log, self._has_no_mates), self._count.for_one_row()
        return lambda row: self._has_attribute(row) if is_first() else passes(row)

    def _has_no_mates(self) -> bool:
        return not any(each.tally.counts[MISSING + 1 :].any() for each in self._seeking)

    def may_pass_in_gang(self, rows: Rows, job: str | None, reach: int) -> Any:
        return self._has_attribute(rows)

    def refusal(self, rows: Column) -> str:
        return self._count.refusal(rows)

    def describe(self) -> str:
        return f"{self._count.describe()}, unless it is the first"

    def _has_attribute(self, rows: Rows) -> Any:
        return self._count.tally.domains.codes[rows] != MISSING


class Shunned(StaticRule):
    """The other side of `mutual`. The cell itself wakes waiting tasks when a task that shuns others leaves."""

    def filters(self, args: None, context: RuleContext) -> Sequence[Filter]:
        cluster = context.cluster
        shuns = cluster.shuns.against(context.identity) if cluster.shuns.rows else []
        shuns.sort(key=lambda shun: (shun.by, shun.selector.describe()))  # so that a restore words it alike
        parts = [CountFilter("", "", Shunning(cluster, shun), shun.by, most=0, allow_missing=True) for shun in shuns]
        return [NotShunned(parts)] if parts else ()


class NotShunned(Filter):
    name = "shunned"
    monotone = True
    counts_mates = False

    def __init__(self, parts: Sequence[CountFilter]) -> None:
        self._parts = parts
        self.by = tuple(dict.fromkeys(name for each in parts for name in each.by or ()))
        self.scope = Scope.NODE if all(each.scope is Scope.NODE for each in parts) else Scope.DOMAIN

    def passes(self, rows: Rows) -> Any:
        return passing(self._parts, rows)

    def for_one_row(self) -> Callable[[int], Any]:
        tests = [each.for_one_row() for each in self._parts]
        return tests[0] if len(tests) == 1 else lambda row: all(passes(row) for passes in tests)

    def refusal(self, rows: Column) -> str:
        reasons = []
        for each in self._parts:
            if not (passes := each.passes(rows)).all():
                reasons.append(each.refusal(rows[~passes]))
                rows = rows[passes]
        more = [f"and {len(reasons) - _NAMED_SHUNS} more such rules"] if len(reasons) > _NAMED_SHUNS else []
        return "; ".join([*reasons[:_NAMED_SHUNS], *more])

    def describe(self) -> str:
        return "not shunned by a placed task"

    def evictions_may_help(self, rows: Column) -> Any:
        return np.logical_and.reduce([each.evictions_may_help(rows) for each in self._parts])

    def widener(self) -> Widener:
        wideners = [each.widener() for each in self._parts if each.scope is Scope.DOMAIN]

        def widen(changed: list[int]) -> None:
            for each in wideners:
                each(changed)

        return widen
