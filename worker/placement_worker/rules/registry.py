"""All the rules. Their order is that of filters in an explanation, and that in which scorers decide."""

from collections.abc import Iterator
from typing import Any

from placement_worker.events.model import Spec
from placement_worker.rules import admission, affinities, distinct, neighbors, spread
from placement_worker.rules.rule import Rule

RULES: tuple[Rule[Any], ...] = (
    admission.State(),
    admission.Taints(),
    admission.Role(),
    admission.Constraints(),
    distinct.Distinct(),
    neighbors.Neighbors(),
    admission.Revocable(),
    spread.Spread(),
    affinities.Affinities(),
    spread.SpreadOverNodes(),
)
RULE_OF_FIELD = {rule.field: rule for rule in RULES if rule.field is not None}
_ALWAYS_READS_JOB = any(rule.reads_job for rule in RULES if rule.field is None)


def rules_of(spec: Spec) -> Iterator[tuple[Rule[Any], Any]]:
    """The rules that apply to a spec, in order, each with its arguments."""
    given: dict[str | None, Any] = {None: None, **dict(spec.rules)}
    return ((rule, given[rule.field]) for rule in RULES if rule.field in given)


def reads_job(spec: Spec) -> bool:
    """Whether two tasks with this spec can fare differently because their jobs differ."""
    return _ALWAYS_READS_JOB or (bool(spec.rules) and any(RULE_OF_FIELD[field].reads_job for field, _ in spec.rules))


def rule_that_needs_job(spec: Spec) -> str | None:
    return next((field for field, _ in spec.rules if RULE_OF_FIELD[field].needs_job), None)
