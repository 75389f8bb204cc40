"""`skew`: a hard spread. No value of an attribute may get too far ahead of the one with the fewest tasks."""

import re
from collections.abc import Callable, Sequence
from typing import Annotated, Any

import numpy as np
from msgspec import Meta, Struct

from placement_worker.cluster.attributes import MISSING
from placement_worker.cluster.change_log import per_change
from placement_worker.cluster.columns import Column, Rows
from placement_worker.cluster.domains import Domains
from placement_worker.cluster.selectors import TaskSelector
from placement_worker.cluster.task import Task
from placement_worker.events.constraint_fields import Match
from placement_worker.events.fields import Attribute, Positive
from placement_worker.events.limits import MAX_CONSTRAINTS, MAX_SKEW
from placement_worker.events.model import Spec
from placement_worker.events.reader import ReadBy, read_list
from placement_worker.events.values import BadValue, attribute_name, expected
from placement_worker.rules import admission
from placement_worker.rules.counted import Counted, OfJob, changes_to, selected
from placement_worker.rules.counting import name_values
from placement_worker.rules.filter import Filter, nodes
from placement_worker.rules.rule import Change, Rule, RuleContext, Subscription

_HONORED = re.compile(r"state|taint|constraint(?::(?:0|[1-9][0-9]{0,3}))?", re.ASCII | re.IGNORECASE)
_CHECKS = (admission.State(), admission.Taints(), admission.Role(), admission.Constraints())


def _check(value: object) -> str:
    if isinstance(value, str) and _HONORED.fullmatch(value):
        return value.lower()
    raise expected("one of state, taint, constraint, or constraint:I with the index of a constraint", value)


def _checks(value: object) -> tuple[str, ...]:
    return tuple(sorted(set(read_list(_check, MAX_CONSTRAINTS + 3, value))))


Honor = Annotated[
    tuple[str, ...],
    Meta(description="The checks that an eligible node passes: state, taint, constraint or constraint:I (all)"),
    ReadBy(_checks, list),
]


class SkewArgs(Struct, frozen=True, omit_defaults=True):
    """No value may hold over `max` (1) more tasks than the emptiest. It counts the job's group, or those that match."""

    by: Attribute
    max: Positive = 1
    match: Match | None = None
    min_values: Annotated[Positive, Meta(description="With fewer eligible values, the lowest count is 0 (1)")] = 1
    honor: Honor = ("constraint", "state", "taint")


class Skew(Rule[tuple[SkewArgs, ...]]):
    field = "skew"
    Args = Annotated[tuple[SkewArgs, ...], Meta(max_length=MAX_SKEW)]

    def needs_job_for(self, args: tuple[SkewArgs, ...]) -> bool:
        return any(each.match is None for each in args)

    reads_job_for = needs_job_for

    def check_with(self, args: tuple[SkewArgs, ...], spec: Spec) -> None:
        for index, each in enumerate(args):
            for name in each.honor:
                if int(name.partition(":")[2] or -1) >= len(spec.constraints):
                    raise BadValue(f"the task has no {name}; they count from 0").inside(index, "honor")

    def filters(self, args: tuple[SkewArgs, ...], context: RuleContext) -> Sequence[Filter]:
        cluster, filters = context.cluster, []
        for index, each in enumerate(args):
            if each.match is None:
                counted: Counted = OfJob(cluster, context.job, context.spec.group)
                counts_itself = True
            else:
                selector = TaskSelector(None, each.match)
                counted, counts_itself = selected(cluster, selector), selector.selects(context.identity)
            filters.append(WithinSkew(f"skew:{index}", each, counted, counts_itself, *_eligible(each, args, context)))
        return filters

    def requeue_on(self, args: tuple[SkewArgs, ...], task: Task) -> Sequence[Subscription]:
        selectors = [TaskSelector(task.request.job if it.match is None else None, it.match or ()) for it in args]
        return [Change.ANY_NODE, *(change for selector in selectors for change in changes_to(selector))]


def _eligible(entry: SkewArgs, entries: Sequence[SkewArgs], context: RuleContext) -> tuple[Domains, Column]:
    """The attribute's domains with only their eligible nodes, and the codes of those that have any."""
    cluster, spec, attributes = context.cluster, context.spec, tuple([each.by for each in entries])
    key = entry.by, attributes, entry.honor, spec.tolerations, spec.role, spec.constraints
    known: tuple[Domains, Column] | None = cluster.by_state.get(key)
    if known is None:
        kept = np.logical_and.reduce([cluster.attribute(name).codes != MISSING for name in attributes])
        for check in (each for rule in _CHECKS for each in rule.filters(None, context)):
            kind = "constraint" if check.name == "role" else check.name.partition(":")[0]
            if kind in entry.honor or check.name in entry.honor:
                kept &= check.passes(slice(None))
        domains = cluster.some_domains(key, entry.by, kept)
        known = cluster.by_state.keep(key, (domains, domains.in_use))
    return known


class WithinSkew(Filter):
    def __init__(
        self, name: str, args: SkewArgs, counted: Counted, counts_itself: bool, eligible: Domains, values: Column
    ) -> None:
        self.name, self.by = name, (args.by,)
        self._args, self._counted, self._lead = args, counted, args.max - counts_itself
        self._attribute, self._counts = counted.cluster.attribute(args.by), counted.tally(eligible).counts
        self._values = values if len(values) >= args.min_values else None

    def _lowest(self) -> int:
        return 0 if self._values is None else int(self._counts[self._values].min())

    def passes(self, rows: Rows) -> Any:
        verdicts = self._counts <= self._lowest() + self._lead
        verdicts[MISSING] = False
        return verdicts[self._attribute.codes[rows]]

    def for_one_row(self) -> Callable[[int], Any]:
        code_at, count_at = self._attribute.codes.data, self._counts.data
        lowest = per_change(self._counted.cluster.log, self._lowest)
        return lambda row: code_at[row] != MISSING and count_at[code_at[row]] <= lowest() + self._lead

    def may_pass_in_gang(self, rows: Rows, job: str | None, reach: int) -> Any:
        return self._attribute.codes[rows] != MISSING

    def evictions_may_help(self, rows: Column) -> Any:
        return self._attribute.codes[rows] != MISSING

    def refusal(self, rows: Column) -> str:
        by, codes, parts = attribute_name(self._args.by), self._attribute.codes[rows], []
        if missing := int(np.count_nonzero(codes == MISSING)):
            parts.append(f"{nodes(missing, 'has', 'have')} no {by}")
        if len(ahead := codes[codes != MISSING]):
            lowest = f"the emptiest {by} has {self._lowest()}"
            if self._values is None:
                lowest = "no node is eligible"
                if self._args.min_values > 1:
                    lowest = f"fewer than {self._args.min_values} values are eligible"
            named, count = name_values(by, self._attribute.values, ahead), nodes(len(ahead), "", "").strip()
            parts.append(f"{named} too far ahead in {self._counted.describe()}, as {lowest} ({count})")
        return "; ".join(parts)

    def describe(self) -> str:
        return f"{self._counted.describe()} within a skew of {self._args.max} by {attribute_name(self._args.by)}"
