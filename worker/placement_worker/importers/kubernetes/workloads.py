"""The pods that a Deployment, ReplicaSet, StatefulSet or Job would make."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Annotated

from msgspec import Meta, Struct, field
from msgspec.structs import replace

from placement_worker.kubernetes.objects import Condition, LabelSelector, Object, Owner, Pod
from placement_worker.kubernetes.topology import selects

WORKLOADS = ("Deployment", "ReplicaSet", "StatefulSet", "Job")

_Count = Annotated[int, Meta(ge=0)]


class WorkloadSpec(Struct):
    template: Pod
    selector: LabelSelector | None = None
    replicas: _Count = 1
    parallelism: _Count = 1
    completions: _Count | None = None
    suspend: bool = False


class WorkloadStatus(Struct):
    conditions: tuple[Condition, ...] = ()


class Workload(Object, kw_only=True):
    kind: str = ""
    spec: WorkloadSpec
    status: WorkloadStatus = field(default_factory=WorkloadStatus)

    @property
    def size(self) -> int:
        spec = self.spec
        if self.kind != "Job":
            return spec.replicas
        has_ended = any(
            each.type in ("Complete", "Failed") and each.status == "True" for each in self.status.conditions
        )
        if spec.suspend or has_ended:
            return 0
        return spec.parallelism if spec.completions is None else min(spec.parallelism, spec.completions)

    def pods(self, taken: set[str]) -> Iterator[Pod]:
        """`taken` has the `namespace/name` of every pod so far. A Job and a Deployment may share a name."""
        meta, template = self.metadata, self.spec.template
        owner = (Owner(self.kind, meta.name, controller=True),)
        for index in range(self.size):
            name = f"{meta.name}-{index}"
            while f"{meta.namespace}/{name}" in taken:
                name += f"-{self.kind.lower()}"
            taken.add(f"{meta.namespace}/{name}")
            own = replace(template.metadata, name=name, namespace=meta.namespace, uid="", owner_references=owner)
            own.labels = self._added_labels(name, index) | own.labels
            yield replace(template, metadata=own)

    def _added_labels(self, name: str, index: int) -> dict[str, str]:
        if self.kind == "Job":
            return dict.fromkeys(("job-name", "batch.kubernetes.io/job-name"), self.metadata.name)
        if self.kind == "StatefulSet":
            return {"statefulset.kubernetes.io/pod-name": name, "apps.kubernetes.io/pod-index": str(index)}
        return {}


class Coverage:
    """Tells which workloads the rest of the input already stands for."""

    def __init__(self, pods: Iterable[Pod], workloads: Iterable[Workload]) -> None:
        self._workloads = {(each.metadata.namespace, each.kind, each.metadata.name): each for each in workloads}
        self._owners: set[tuple[str, str, str]] = set()
        self._unowned: dict[str, list[dict[str, str]]] = defaultdict(list)  # their labels, by namespace
        for pod in pods:
            meta, owners = pod.metadata, self._owners_of(pod)
            owners += [
                top for each in owners if each in self._workloads for top in self._owners_of(self._workloads[each])
            ]
            if revision := meta.labels.get("pod-template-hash"):
                owners += [(meta.namespace, "Deployment", name.removesuffix(f"-{revision}")) for _, _, name in owners]
            self._owners.update(owners)
            if not any(each in self._workloads for each in owners):
                self._unowned[meta.namespace].append(meta.labels)

    def covers(self, workload: Workload) -> bool:
        """Its pods are in the input, or its own owner is."""
        meta, selector = workload.metadata, workload.spec.selector
        return (
            (meta.namespace, workload.kind, meta.name) in self._owners
            or any(each in self._workloads for each in self._owners_of(workload))
            or (
                selector not in (None, LabelSelector())
                and any(selector and selects(selector, labels) for labels in self._unowned[meta.namespace])
            )
        )

    @staticmethod
    def _owners_of(owned: Object) -> list[tuple[str, str, str]]:
        return [(owned.metadata.namespace, each.kind, each.name) for each in owned.metadata.owner_references]
