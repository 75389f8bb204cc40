"""What the API server does to a pod as it creates it. A manifest hasn't been through that."""

from collections.abc import Mapping

from msgspec.structs import replace

from placement_worker.kubernetes import selectors
from placement_worker.kubernetes.objects import Container, Object, Pod, PodAffinity, PodTerm, Toleration


class PriorityClass(Object):
    value: int = 0
    global_default: bool = False
    preemption_policy: str = ""


BUILT_IN_CLASSES = {
    "system-cluster-critical": PriorityClass(value=2_000_000_000),
    "system-node-critical": PriorityClass(value=2_000_001_000),
}
_TOLERATED_BY_DEFAULT = ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")


def admitted(pod: Pod, classes: Mapping[str, PriorityClass]) -> Pod:
    """`classes` has the default class under the empty name."""
    spec, meta = pod.spec, pod.metadata
    spec = replace(
        spec,
        containers=tuple(_container(each, spec.host_network) for each in spec.containers),
        init_containers=tuple(_container(each, spec.host_network) for each in spec.init_containers),
    )
    if spec.resources is not None:
        # What the containers ask for stands, even 0. But huge pages can't be overcommitted, so their limit does.
        asked = {name for each in (*spec.containers, *spec.init_containers) for name in each.resources.requests}
        limits = {
            name: limit
            for name, limit in spec.resources.limits.items()
            if name not in asked or name.startswith("hugepages-")
        }
        spec.resources = replace(spec.resources, requests=limits | spec.resources.requests)
    if meta.uid:  # it was created, and its labels may have changed since
        return replace(pod, spec=spec)
    spec.tolerations += tuple(
        Toleration(key, "Exists", effect="NoExecute")
        for key in _TOLERATED_BY_DEFAULT
        if not any(each.key in ("", key) and each.effect in ("", "NoExecute") for each in spec.tolerations)
    )
    if spec.affinity is not None:
        spec.affinity = replace(
            spec.affinity,
            pod_affinity=_merged(spec.affinity.pod_affinity, meta.labels),
            pod_anti_affinity=_merged(spec.affinity.pod_anti_affinity, meta.labels),
        )
    if spec.priority is None and (found := classes.get(spec.priority_class_name)) is not None:
        spec.priority, spec.preemption_policy = found.value, spec.preemption_policy or found.preemption_policy
    return replace(pod, spec=spec)


def _container(container: Container, host_network: bool) -> Container:
    given = container.resources
    ports = [replace(each, host_port=each.host_port or each.container_port) for each in container.ports]
    return replace(
        container,
        resources=replace(given, requests=given.limits | given.requests),
        ports=tuple(ports) if host_network else container.ports,
    )


def _merged(affinity: PodAffinity, labels: Mapping[str, str]) -> PodAffinity:
    def merge(term: PodTerm) -> PodTerm:
        if term.label_selector is None:
            return term
        selector = selectors.narrowed(term.label_selector, "In", term.match_label_keys, labels)
        return replace(term, label_selector=selectors.narrowed(selector, "NotIn", term.mismatch_label_keys, labels))

    return replace(affinity, required=tuple(map(merge, affinity.required)))
