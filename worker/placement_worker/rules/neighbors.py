"""`neighbors`: run near another job, or away from it."""

from collections.abc import Sequence
from typing import Annotated

from msgspec import Meta, Struct

from placement_worker.cluster.task import Task
from placement_worker.events.fields import Attribute, Count, Name
from placement_worker.events.limits import MAX_COUNT_RULES, MAX_INTEGER
from placement_worker.events.values import attribute_name, expected
from placement_worker.rules.counting import CountFilter
from placement_worker.rules.filter import Filter
from placement_worker.rules.rule import Change, Rule, RuleContext, Subscription


class NeighborsArgs(Struct, frozen=True):
    """How many tasks of another job must share the value of the attribute (node)."""

    job: Name
    by: Attribute = "node"
    min: Count = 0
    max: Count | None = None


class Neighbors(Rule[tuple[NeighborsArgs, ...]]):
    field = "neighbors"
    Args = Annotated[tuple[NeighborsArgs, ...], Meta(max_length=MAX_COUNT_RULES)]
    reads_job = False

    def check(self, args: tuple[NeighborsArgs, ...]) -> None:
        for index, each in enumerate(args):
            if each.max is not None and each.max < each.min:
                raise expected(f"min ({each.min}) or more", each.max).inside(index, "max")

    def filters(self, args: tuple[NeighborsArgs, ...], context: RuleContext) -> Sequence[Filter]:
        filters = []
        for index, each in enumerate(args):
            count = f"at least {each.min}" if each.max is None else f"{each.min} to {each.max}"
            words = f"{count} of job {each.job} on the same {attribute_name(each.by)}"
            most = MAX_INTEGER if each.max is None else each.max
            filters.append(
                CountFilter(f"neighbors:{index}", words, context.cluster, each.job, each.by, least=each.min, most=most)
            )
        return filters

    def requeue_on(self, args: tuple[NeighborsArgs, ...], task: Task) -> Sequence[Subscription]:
        changes = (Change.JOB_SHRANK, Change.JOB_GREW)
        return [Change.ATTRIBUTES, *((change, each.job) for each in args for change in changes)]
