"""`spread`: even a job's group out over zones, racks or nodes."""

from collections.abc import Sequence
from typing import Annotated, Any, TypeAlias

from msgspec import Meta, Struct

from placement_worker.cluster.task import Task
from placement_worker.events import values
from placement_worker.events.fields import Attribute
from placement_worker.events.limits import MAX_SHARES, MAX_SPREAD, MIN_SHARE
from placement_worker.events.reader import Fields, Object, ReadBy, read_object
from placement_worker.events.values import BadValue, expected, too_large
from placement_worker.rules.rule import Rule, RuleContext, StaticRule, Subscription
from placement_worker.rules.scorer import FewestForShare, FewestOnNode, Scorer, SpreadLevel


def _shares(given: object) -> tuple[tuple[str, float], ...]:
    if not isinstance(given, dict) or not given:
        raise expected('an object such as {"a": 70, "*": 30}', given)
    if len(given) > MAX_SHARES:
        raise too_large(f"{len(given):,} shares is past the limit of {MAX_SHARES}")
    shares = []
    for value in sorted(given):
        try:
            shares.append((values.label_value(value), values.above_zero(given[value], MIN_SHARE)))
        except BadValue as error:
            raise error.inside(value) from None
    return tuple(shares)


_SentShares = Annotated[dict[str, Annotated[float, Meta(ge=MIN_SHARE)]], Meta(min_length=1, max_length=MAX_SHARES)]
_Shares: TypeAlias = Annotated[tuple[tuple[str, float], ...], ReadBy(_shares, dict, _SentShares)]


class SharesArgs(Struct, frozen=True):
    """Each value of the attribute gets tasks in proportion to its share. * stands for each value not listed."""

    by: Attribute
    shares: _Shares


class _Weighted(Object):
    by: Attribute
    shares: _Shares


def _read_level(given: object) -> str | Fields:
    return read_object(_Weighted, given) if isinstance(given, dict) else values.attribute(given)


def _write_level(level: str | SharesArgs) -> Any:
    name = values.attribute_name(_attribute(level))
    return name if isinstance(level, str) else {"by": name, "shares": dict(level.shares)}


def _attribute(level: str | SharesArgs) -> str:
    return level if isinstance(level, str) else level.by


Levels: TypeAlias = tuple[str | SharesArgs, ...]


class Spread(Rule[Levels]):
    field = "spread"
    Args = Annotated[
        tuple[Annotated[Attribute | SharesArgs, ReadBy(_read_level, _write_level)], ...],
        Meta(extra_json_schema={"maxItems": MAX_SPREAD}),
    ]
    doc = "Attributes to even the job's group over, outermost first"
    needs_job = True

    def stored_format(self, args: Levels) -> int:
        return 1 if all(isinstance(level, str) for level in args) else 2

    def check(self, args: Levels) -> None:
        if len(args) > MAX_SPREAD:
            raise expected(f"at most {MAX_SPREAD} attributes", len(args))
        for index, level in enumerate(args):
            if isinstance(level, SharesArgs) and level.by == "node":
                raise BadValue("node can't have shares; use hostname, or a label").inside(index, "by")

    def scorers(self, args: Levels, context: RuleContext) -> Sequence[Scorer]:
        cluster, names, scorers = context.cluster, tuple(map(_attribute, args)), list[Scorer]()
        for depth, level in enumerate(args, 1):
            if level != "node":
                tally = cluster.jobs.tally(context.job, context.spec.group, cluster.nested_domains(names[:depth]))
                if isinstance(level, str):
                    scorers.append(SpreadLevel(tally, names[:depth]))
                else:
                    scorers.append(FewestForShare(tally, names[:depth], cluster.attribute(level.by), level.shares))
        return scorers

    def requeue_on(self, args: Levels, task: Task) -> Sequence[Subscription]:
        return ()  # it rules no node out


class SpreadOverNodes(StaticRule):
    """The `node` entry of `spread`. It is a rule of its own because it counts for less than `affinities` do."""

    def scorers(self, args: None, context: RuleContext) -> Sequence[Scorer]:
        cluster, spec = context.cluster, context.spec
        if not spec.rules or "node" not in spec.args("spread"):
            return ()
        return [FewestOnNode(cluster.jobs.tally(context.job, spec.group, cluster.domains("node")), ("node",))]
