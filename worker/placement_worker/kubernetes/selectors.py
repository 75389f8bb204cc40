"""Selectors of nodes and of pods, as lists of constraints that must all hold."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from placement_worker.events.values import show
from placement_worker.kubernetes import integers, names
from placement_worker.kubernetes.errors import MalformedError
from placement_worker.kubernetes.objects import LabelSelector, NodeSelector, NodeTerm, PodTerm, Requirement

Constraints: TypeAlias = list[dict[str, Any]]

NO_NODE: Constraints = [{"attribute": "node", "op": "in", "value": []}]
NO_POD: Constraints = [{"attribute": names.NAMESPACE, "op": "in", "value": []}]

_OPS = {"In": "in", "NotIn": "not_in", "Exists": "exists", "DoesNotExist": "not_exists"}


def equal(attribute: str, value: str) -> dict[str, Any]:
    return {"attribute": attribute, "op": "==", "value": value}


def either(groups: list[Constraints]) -> Constraints:
    """One group stays a plain list, so that an explanation names the part that fails."""
    return groups[0] if len(groups) == 1 else [{"any_of": groups}]


def of_node_selector(selector: NodeSelector | None) -> Constraints:
    if selector is None:
        return []
    groups = [group for term in selector.node_selector_terms or () if (group := of_node_term(term))]
    return either(groups) if groups else NO_NODE


def of_volume_selector(selector: NodeSelector | None) -> Constraints:
    """Kubernetes tests a volume against a node's labels alone, so `matchFields` always holds."""
    if selector is None:
        return []
    terms = selector.node_selector_terms or ()
    if any(term.match_fields and not term.match_expressions for term in terms):
        return []
    return of_node_selector(NodeSelector(tuple(NodeTerm(term.match_expressions) for term in terms)))


def of_node_term(term: NodeTerm) -> Constraints | None:
    """None if it matches no node, whatever its labels."""
    found = []
    for each in term.match_expressions:
        attribute = names.node_label(each.key)
        if each.operator not in ("Gt", "Lt"):
            found.append(_test(attribute, each))
        elif len(each.values) == 1 and (tests := integers.compared(attribute, each.operator, each.values[0])):
            found += tests
        else:
            return None
    for each in term.match_fields:
        if each.key != "metadata.name":
            raise MalformedError(f"matchFields: the key {show(each.key)} is not metadata.name")
        found.append(_test("node", each))
    return found or None


def of_labels(selector: LabelSelector, prefix: str = "") -> Constraints:
    return [
        *(equal(prefix + names.key(key), value) for key, value in sorted(selector.match_labels.items())),
        *(_test(prefix + names.key(each.key), each) for each in selector.match_expressions),
    ]


def of_pod_term(term: PodTerm, own_namespace: str) -> Constraints:
    """The namespace comes last: the engine indexes a selector by its first exact label, and most are rarer."""
    if term.label_selector is None:
        return NO_POD
    listed = [_test(names.NAMESPACE, Requirement("", "In", term.namespaces or (own_namespace,)))]
    if term.namespace_selector is None:
        where = listed
    elif where := of_labels(term.namespace_selector, names.NAMESPACE_LABEL):
        where = either([listed, where] if term.namespaces else [where])
    return [*of_labels(term.label_selector), *where]


def narrowed(selector: LabelSelector, operator: str, keys: Iterable[str], labels: Mapping[str, str]) -> LabelSelector:
    """With `matchLabelKeys` (In) or `mismatchLabelKeys` (NotIn) merged in."""
    more = [Requirement(key, operator, (labels[key],)) for key in keys if key in labels]
    new = [each for each in more if each not in selector.match_expressions]
    return LabelSelector(selector.match_labels, (*selector.match_expressions, *new))


def _test(attribute: str, requirement: Requirement) -> dict[str, Any]:
    op, values = _OPS.get(requirement.operator), requirement.values
    if op is None:
        raise MalformedError(f"{show(requirement.operator)} is not an operator of this selector")
    if op in ("exists", "not_exists"):
        return {"attribute": attribute, "op": op}
    if not values:
        raise MalformedError(f"the operator {requirement.operator} on {show(requirement.key)} needs values")
    if len(values) == 1:
        return {"attribute": attribute, "op": "==" if op == "in" else "!=", "value": values[0]}
    return {"attribute": attribute, "op": op, "value": list(values)}
