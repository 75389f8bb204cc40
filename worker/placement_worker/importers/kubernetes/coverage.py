"""Tells which workloads the rest of the input already stands for."""

from collections import defaultdict
from collections.abc import Iterable
from typing import TypeAlias

from placement_worker.importers.kubernetes.workloads import Workload
from placement_worker.kubernetes.objects import LabelSelector, Metadata, Object, Pod
from placement_worker.kubernetes.topology import selects

_Key: TypeAlias = tuple[str, str, str]  # a namespace, a kind and a name


class Coverage:
    def __init__(self, pods: Iterable[Pod], workloads: Iterable[Workload]) -> None:
        self._workloads = {(each.metadata.namespace, each.kind, each.metadata.name): each for each in workloads}
        self._owners: set[_Key] = set()
        # Pods with no controller, by namespace, and by namespace and label.
        self._orphans: dict[tuple[str, ...], list[Metadata]] = defaultdict(list)
        for pod in pods:
            meta, owners = pod.metadata, _owners_of(pod)
            self._owners.update(owners, *map(self._above, owners))
            if meta.controller is None:
                for label in ((), *meta.labels.items()):
                    self._orphans[meta.namespace, *label].append(meta)

    def covers(self, workload: Workload) -> bool:
        """Its pods are in the input, or its own owner is."""
        meta = workload.metadata
        return (
            (meta.namespace, workload.kind, meta.name) in self._owners
            or any(each in self._workloads for each in _owners_of(workload))
            or self._selects_an_orphan(meta.namespace, workload.spec.selector)
        )

    def _above(self, owner: _Key) -> list[_Key]:
        """A ReplicaSet that isn't in the input is taken to be named after its Deployment, with a hash."""
        namespace, kind, name = owner
        if owner in self._workloads and (stated := _owners_of(self._workloads[owner])):
            return stated
        return [(namespace, "Deployment", name.rpartition("-")[0])] if kind == "ReplicaSet" else []

    def _selects_an_orphan(self, namespace: str, selector: LabelSelector | None) -> bool:
        """A pod that has another controller isn't the workload's, whatever its labels."""
        if selector is None or selector == LabelSelector():
            return False
        choices = [[label] for label in selector.match_labels.items()]
        choices += [
            [(it.key, value) for value in it.values] for it in selector.match_expressions if it.operator == "In"
        ]
        found = [[self._orphans.get((namespace, *label), []) for label in labels] for labels in choices]
        fewest = min(found, key=lambda lists: sum(map(len, lists)), default=[self._orphans.get((namespace,), [])])
        return any(selects(selector, meta.labels) for pods in fewest for meta in pods)


def _owners_of(owned: Object) -> list[_Key]:
    return [(owned.metadata.namespace, each.kind, each.name) for each in owned.metadata.owner_references]
