"""Pod affinity, anti-affinity and topology spread."""

from typing import Any

from placement_worker.events.limits import MAX_SPREAD
from placement_worker.kubernetes import names, selectors
from placement_worker.kubernetes.errors import MalformedError, check_among
from placement_worker.kubernetes.objects import LabelSelector, Pod, SpreadConstraint
from placement_worker.kubernetes.selectors import NO_POD, Constraints

_HOSTNAME = "kubernetes.io/hostname"


def affinity(pod: Pod) -> list[dict[str, Any]]:
    """A pod counts only if it matches all the terms, so every entry has the same `match`."""
    terms = pod.spec.affinity.pod_affinity.required if pod.spec.affinity else ()
    match: Constraints = []
    for term in terms:
        match += [each for each in selectors.of_pod_term(term, pod.metadata.namespace) if each not in match]
    keys = dict.fromkeys(term.topology_key for term in terms)
    return [{"by": names.node_label(key), "match": match, "min": 1, "or_first": True} for key in keys]


def anti_affinity(pod: Pod) -> list[dict[str, Any]]:
    terms = pod.spec.affinity.pod_anti_affinity.required if pod.spec.affinity else ()
    return [
        {
            "by": names.node_label(term.topology_key),
            "match": selectors.of_pod_term(term, pod.metadata.namespace),
            "max": 0,
            "mutual": True,
            "allow_missing": True,
        }
        for term in terms
        if term.label_selector is not None
    ]


def skew(pod: Pod, own_constraints: int) -> list[dict[str, Any]]:
    """The task's first `own_constraints` constraints are those of `nodeSelector` and node affinity."""
    found = []
    for each in pod.spec.topology_spread_constraints:
        check_among("whenUnsatisfiable", each.when_unsatisfiable, "DoNotSchedule", "ScheduleAnyway")
        check_among("nodeAffinityPolicy", each.node_affinity_policy, "Honor", "Ignore")
        check_among("nodeTaintsPolicy", each.node_taints_policy, "Honor", "Ignore")
        if min(each.max_skew, each.min_domains) < 1:
            raise MalformedError("maxSkew and minDomains must be 1 or more")
        if each.when_unsatisfiable == "DoNotSchedule":
            honor = [f"constraint:{index}" for index in range(own_constraints) if each.node_affinity_policy == "Honor"]
            found.append(
                {
                    "by": names.node_label(each.topology_key),
                    "max": each.max_skew,
                    "match": _counted(pod, each),
                    "min_values": each.min_domains,
                    "honor": [*honor, "taint"] if each.node_taints_policy == "Honor" else honor,
                }
            )
    return found


def spread(pod: Pod) -> list[str]:
    """The keys of `ScheduleAnyway` constraints, and of preferred anti-affinity to pods like itself."""
    spec = pod.spec
    keys = [it.topology_key for it in spec.topology_spread_constraints if it.when_unsatisfiable == "ScheduleAnyway"]
    for each in spec.affinity.pod_anti_affinity.preferred if spec.affinity else ():
        selector = each.pod_affinity_term.label_selector
        if selector is not None and selects(selector, pod.metadata.labels):
            keys.append(each.pod_affinity_term.topology_key)
    levels = [names.node_label(key) for key in dict.fromkeys(keys) if key != _HOSTNAME]
    return [*levels[: MAX_SPREAD - 1], "node"] if _HOSTNAME in keys else levels[:MAX_SPREAD]


def selects(selector: LabelSelector, labels: dict[str, str]) -> bool:
    return selector.match_labels.items() <= labels.items() and all(
        (labels.get(each.key) in each.values if each.values else each.key in labels)
        == (each.operator in ("In", "Exists"))
        for each in selector.match_expressions
    )


def _counted(pod: Pod, constraint: SpreadConstraint) -> Constraints:
    if constraint.label_selector is None:
        return NO_POD
    selector = selectors.narrowed(constraint.label_selector, "In", constraint.match_label_keys, pod.metadata.labels)
    if not (labels := selectors.of_labels(selector)):
        return NO_POD
    staying = {"attribute": names.TERMINATING, "op": "not_exists"}
    return [*labels, selectors.equal(names.NAMESPACE, pod.metadata.namespace), staying]
