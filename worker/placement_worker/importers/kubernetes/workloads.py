"""The pods that a Deployment, ReplicaSet, StatefulSet or Job would make."""

from collections.abc import Container, Iterator
from typing import Annotated

from msgspec import Meta, Struct, field
from msgspec.structs import replace

from placement_worker.kubernetes.objects import ClaimSource, Condition, LabelSelector, Object, Owner, Pod, Volume

WORKLOADS = ("Deployment", "ReplicaSet", "StatefulSet", "Job")

_Count = Annotated[int, Meta(ge=0)]


class Ordinals(Struct):
    start: _Count = 0


class WorkloadSpec(Struct, rename="camel"):
    template: Pod
    selector: LabelSelector | None = None
    replicas: _Count = 1
    parallelism: _Count = 1
    completions: _Count | None = None
    suspend: bool = False
    ordinals: Ordinals = field(default_factory=Ordinals)
    volume_claim_templates: tuple[Object, ...] = ()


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

    def pods(self, taken: set[str], claims: Container[str]) -> Iterator[Pod]:
        """`taken` has the `namespace/name` of every pod so far. A Job and a Deployment may share a name.

        `claims` has that of every claim in the input.
        """
        meta, template = self.metadata, self.spec.template
        owner = (Owner(self.kind, meta.name, controller=True),)
        for index in range(self.spec.ordinals.start, self.spec.ordinals.start + self.size):
            name = f"{meta.name}-{index}"
            while f"{meta.namespace}/{name}" in taken:
                name += f"-{self.kind.lower()}"
            taken.add(f"{meta.namespace}/{name}")
            own = replace(template.metadata, name=name, namespace=meta.namespace, uid="", owner_references=owner)
            own.labels = self._added_labels(name, index) | own.labels
            yield replace(template, metadata=own, spec=replace(template.spec, volumes=self._volumes(index, claims)))

    def _volumes(self, index: int, claims: Container[str]) -> tuple[Volume, ...]:
        """A StatefulSet's pod goes back to the claims that it had. One that is yet to be made could be anywhere."""
        volumes = self.spec.template.spec.volumes
        for each in self.spec.volume_claim_templates:
            volumes = tuple(other for other in volumes if other.name != each.metadata.name)
            claim = f"{each.metadata.name}-{self.metadata.name}-{index}"
            if f"{self.metadata.namespace}/{claim}" in claims:
                volumes += (Volume(each.metadata.name, ClaimSource(claim)),)
        return volumes

    def _added_labels(self, name: str, index: int) -> dict[str, str]:
        if self.kind == "Job":
            return dict.fromkeys(("job-name", "batch.kubernetes.io/job-name"), self.metadata.name)
        if self.kind == "StatefulSet":
            return {"statefulset.kubernetes.io/pod-name": name, "apps.kubernetes.io/pod-index": str(index)}
        return {}
