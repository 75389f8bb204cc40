"""Taints and tolerations. A taint becomes the text `key=value:Effect`."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from placement_worker.events.limits import MAX_PATTERN_CHARS, MAX_TOLERATION_PATTERNS
from placement_worker.kubernetes import names
from placement_worker.kubernetes.errors import check_among
from placement_worker.kubernetes.objects import Taint, Toleration

_HARD = ("NoSchedule", "NoExecute")
_SOFT = "PreferNoSchedule"
_SOFT_WEIGHT = -100
_UNSCHEDULABLE = "node.kubernetes.io/unschedulable"


def hard(taints: Sequence[Taint]) -> list[str]:
    for each in taints:
        check_among("a taint's effect", each.effect, *_HARD, _SOFT)
    return [f"{names.key(each.key)}={each.value}:{each.effect}" for each in taints if each.effect in _HARD]


def soft(taints: Iterable[Taint]) -> str:
    """For a label, as they rule no node out."""
    return ",".join(f"{names.key(each.key)}={each.value}" for each in taints if each.effect == _SOFT)


def tolerated(tolerations: Iterable[Toleration]) -> list[str | dict[str, str]]:
    exact: list[str] = []
    patterns: list[str] = []
    for each in tolerations:
        check_among("a toleration's operator", each.operator, "", "Equal", "Exists")
        check_among("a toleration's effect", each.effect, "", *_HARD, _SOFT)
        effects = [effect for effect in _HARD if each.effect in ("", effect)]
        if each.key and each.operator != "Exists":
            exact += [f"{names.key(each.key)}={each.value}:{effect}" for effect in effects]
        elif effects:
            patterns.append(f"{_pattern(each)}:{each.effect or '.*'}")
    if len(patterns) > MAX_TOLERATION_PATTERNS:
        patterns = _joined(patterns)
    return [*exact, *({"matches": each} for each in patterns)]


def tolerates_unschedulable(tolerations: Iterable[Toleration]) -> bool:
    return any(
        each.key in ("", _UNSCHEDULABLE)
        and each.effect in ("", "NoSchedule")
        and (each.operator == "Exists" or not each.value)
        for each in tolerations
    )


def soft_aversion(tolerations: Sequence[Toleration]) -> dict[str, Any]:
    """An affinity against nodes that have a `PreferNoSchedule` taint which these don't tolerate."""
    tainted = {"attribute": names.node_label(names.SOFT_TAINTS), "op": "exists"}
    if accepted := "|".join(_pattern(each) for each in tolerations if each.effect in ("", _SOFT)):
        others = tainted | {"op": "not_matches", "value": f"(?:(?:{accepted})(?:,|$))*"}
        return {"any_of": [[tainted, others]], "weight": _SOFT_WEIGHT}
    return tainted | {"weight": _SOFT_WEIGHT}


def _joined(patterns: list[str]) -> list[str]:
    """Fewer and longer ones that match the same taints."""
    joined = patterns[:1]
    for each in patterns[1:]:
        if len(longer := f"{joined[-1]}|{each}") <= MAX_PATTERN_CHARS:
            joined[-1] = longer
        else:
            joined.append(each)
    return joined


def _pattern(toleration: Toleration) -> str:
    key = re.escape(names.key(toleration.key)) or "[^=,]*"
    return f"{key}={'[^:,]*' if toleration.operator == 'Exists' else re.escape(toleration.value)}"
