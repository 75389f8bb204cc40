"""All the rules. Their order is that of filters in an explanation, and that in which scorers decide."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import msgspec

from placement_worker.cluster.shuns import Shun, Shuns
from placement_worker.events.cache import BoundedCache
from placement_worker.events.model import Spec, TaskRequest
from placement_worker.rules import admission, affinities, distinct, neighbors, skew, spread
from placement_worker.rules.rule import Rule

RULES: tuple[Rule[Any], ...] = (
    admission.State(),
    admission.Taints(),
    admission.Role(),
    admission.Constraints(),
    distinct.Distinct(),
    neighbors.Neighbors(),
    neighbors.Shunned(),
    skew.Skew(),
    admission.Revocable(),
    spread.Spread(),
    affinities.Affinities(),
    spread.SpreadOverNodes(),
)
RULE_OF_FIELD = {rule.field: rule for rule in RULES if rule.field is not None}
_ALWAYS_READS_JOB = any(rule.reads_job for rule in RULES if rule.field is None)

_Traits: TypeAlias = tuple[bool, str | None, tuple[Shun, ...]]
_known: BoundedCache[Spec, _Traits] = BoundedCache()


def rules_of(spec: Spec) -> Iterator[tuple[Rule[Any], Any]]:
    """The rules that apply to a spec, in order, each with its arguments."""
    given: dict[str | None, Any] = {None: None, **dict(spec.rules)}
    return ((rule, given[rule.field]) for rule in RULES if rule.field in given)


def reads_job(spec: Spec) -> bool:
    """Whether two tasks with this spec can fare differently because their jobs differ, unless one job is shunned."""
    return _ALWAYS_READS_JOB or (bool(spec.rules) and _traits(spec)[0])


def rule_that_needs_job(spec: Spec) -> str | None:
    return _traits(spec)[1] if spec.rules else None


def shuns_of(spec: Spec) -> tuple[Shun, ...]:
    return _traits(spec)[2]


def job_that_matters(request: TaskRequest, shuns: Shuns) -> str | None:
    """Tasks with equal specs and equal answers here fare alike."""
    return request.job if reads_job(request.spec) or request.job in shuns.jobs else None


def _traits(spec: Spec) -> _Traits:
    traits = _known.get(spec)
    if traits is None:
        given = [(RULE_OF_FIELD[field], args) for field, args in spec.rules]
        traits = (
            any(rule.reads_job_for(args) for rule, args in given),
            next((rule.field for rule, args in given if rule.needs_job_for(args)), None),
            tuple(dict.fromkeys(shun for rule, args in given for shun in rule.shuns(args))),
        )
        _known.keep(spec, traits, len(msgspec.json.encode(spec)))
    return traits
