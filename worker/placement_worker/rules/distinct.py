"""`distinct`: keep the tasks of one job apart."""

from collections.abc import Sequence
from typing import Annotated, Literal

from msgspec import Meta, Struct

from placement_worker.cluster.selectors import TaskSelector
from placement_worker.cluster.task import Task
from placement_worker.events.fields import Attribute, Positive
from placement_worker.events.limits import MAX_COUNT_RULES
from placement_worker.events.values import attribute_name
from placement_worker.rules.counted import Bounds, OfJob
from placement_worker.rules.counting import CountFilter
from placement_worker.rules.filter import Filter, Quota
from placement_worker.rules.rule import Rule, RuleContext, Subscription


class DistinctArgs(Struct, frozen=True):
    """At most `limit` (1) tasks of the job, or of its group, for each value of the attribute."""

    by: Attribute
    limit: Positive = 1
    scope: Literal["job", "group"] = "job"


class Distinct(Rule[tuple[DistinctArgs, ...]]):
    field = "distinct"
    Args = Annotated[tuple[DistinctArgs, ...], Meta(max_length=MAX_COUNT_RULES)]
    needs_job = True

    def stored_format(self, args: tuple[DistinctArgs, ...]) -> int:
        return 1

    def filters(self, args: tuple[DistinctArgs, ...], context: RuleContext) -> Sequence[Filter]:
        filters = []
        for index, each in enumerate(args):
            group = context.spec.group if each.scope == "group" else None
            words = f"at most {each.limit} of the {each.scope} per {attribute_name(each.by)}"
            counted = OfJob(context.cluster, context.job, group)
            count = CountFilter(f"distinct:{index}", words, counted, each.by, most=each.limit - 1)
            count.quota = Quota(count.tally, each.limit, each.by)
            filters.append(count)
        return filters

    def requeue_on(self, args: tuple[DistinctArgs, ...], task: Task) -> Sequence[Subscription]:
        selector, group = TaskSelector(task.request.job), task.request.spec.group
        entries = [Bounds(selector, group if it.scope == "group" else None, it.by, 0, it.limit - 1) for it in args]
        return [change for bounds in entries for change in bounds.changes(task)]
