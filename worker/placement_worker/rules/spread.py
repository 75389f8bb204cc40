"""`spread`: even a job's group out over zones, racks or nodes."""

from collections.abc import Sequence
from typing import Annotated

from msgspec import Meta

from placement_worker.cluster.task import Task
from placement_worker.events.fields import Attribute
from placement_worker.events.limits import MAX_SPREAD
from placement_worker.events.values import expected
from placement_worker.rules.rule import Rule, RuleContext, StaticRule, Subscription
from placement_worker.rules.scorer import FewestOnNode, Scorer, SpreadLevel


class Spread(Rule[tuple[str, ...]]):
    field = "spread"
    Args = Annotated[tuple[Attribute, ...], Meta(extra_json_schema={"maxItems": MAX_SPREAD})]
    doc = "Attributes to even the job's group over, outermost first"
    needs_job = True

    def check(self, args: tuple[str, ...]) -> None:
        if len(args) > MAX_SPREAD:
            raise expected(f"at most {MAX_SPREAD} attributes", len(args))

    def scorers(self, args: tuple[str, ...], context: RuleContext) -> Sequence[Scorer]:
        cluster = context.cluster
        levels = [cluster.nested_domains(args[: level + 1]) for level, name in enumerate(args) if name != "node"]
        return [SpreadLevel(cluster.jobs.tally(context.job, context.spec.group, domains)) for domains in levels]

    def requeue_on(self, args: tuple[str, ...], task: Task) -> Sequence[Subscription]:
        return ()  # it rules no node out


class SpreadOverNodes(StaticRule):
    """The `node` entry of `spread`. It is a rule of its own because it counts for less than `affinities` do."""

    def scorers(self, args: None, context: RuleContext) -> Sequence[Scorer]:
        cluster, spec = context.cluster, context.spec
        if not spec.rules or "node" not in spec.args("spread"):
            return ()
        return [FewestOnNode(cluster.jobs.tally(context.job, spec.group, cluster.domains("node")))]
