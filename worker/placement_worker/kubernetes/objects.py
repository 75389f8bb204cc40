"""The parts of Kubernetes' objects that bear on scheduling. Decoding passes over the rest."""

from typing import Any, TypeAlias

from msgspec import Struct, field

Quantities: TypeAlias = dict[str, str | int | float]


class _Part(Struct, rename="camel", gc=False):
    pass


class Owner(_Part):
    kind: str = ""
    name: str = ""
    uid: str = ""
    controller: bool = False


class Metadata(_Part):
    name: str = ""
    namespace: str = "default"
    uid: str = ""
    resource_version: str = ""
    creation_timestamp: str | None = None
    deletion_timestamp: str | None = None
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    owner_references: tuple[Owner, ...] = ()

    @property
    def controller(self) -> Owner | None:
        return next((owner for owner in self.owner_references if owner.controller), None)


class Object(_Part):
    metadata: Metadata = field(default_factory=Metadata)


class Requirement(_Part):
    key: str
    operator: str
    values: tuple[str, ...] = ()


class LabelSelector(_Part):
    match_labels: dict[str, str] = {}
    match_expressions: tuple[Requirement, ...] = ()


class NodeTerm(_Part):
    match_expressions: tuple[Requirement, ...] = ()
    match_fields: tuple[Requirement, ...] = ()


class NodeSelector(_Part):
    node_selector_terms: tuple[NodeTerm, ...] | None = None


class PreferredNodeTerm(_Part):
    weight: int
    preference: NodeTerm = field(default_factory=NodeTerm)


class NodeAffinity(_Part):
    required: NodeSelector | None = field(default=None, name="requiredDuringSchedulingIgnoredDuringExecution")
    preferred: tuple[PreferredNodeTerm, ...] = field(default=(), name="preferredDuringSchedulingIgnoredDuringExecution")


class PodTerm(_Part):
    topology_key: str
    label_selector: LabelSelector | None = None
    namespaces: tuple[str, ...] = ()
    namespace_selector: LabelSelector | None = None
    match_label_keys: tuple[str, ...] = ()
    mismatch_label_keys: tuple[str, ...] = ()


class PreferredPodTerm(_Part):
    weight: int
    pod_affinity_term: PodTerm


class PodAffinity(_Part):
    required: tuple[PodTerm, ...] = field(default=(), name="requiredDuringSchedulingIgnoredDuringExecution")
    preferred: tuple[PreferredPodTerm, ...] = field(default=(), name="preferredDuringSchedulingIgnoredDuringExecution")


class Affinity(_Part):
    node_affinity: NodeAffinity = field(default_factory=NodeAffinity)
    pod_affinity: PodAffinity = field(default_factory=PodAffinity)
    pod_anti_affinity: PodAffinity = field(default_factory=PodAffinity)


class SpreadConstraint(_Part):
    topology_key: str
    max_skew: int
    when_unsatisfiable: str
    label_selector: LabelSelector | None = None
    match_label_keys: tuple[str, ...] = ()
    min_domains: int = 1
    node_affinity_policy: str = "Honor"
    node_taints_policy: str = "Ignore"


class Toleration(_Part):
    key: str = ""
    operator: str = ""
    value: str = ""
    effect: str = ""


class Resources(_Part):
    requests: Quantities = {}
    limits: Quantities = {}


class Port(_Part):
    container_port: int = 0
    host_port: int = 0
    host_ip: str = field(default="", name="hostIP")
    protocol: str = ""


class Container(_Part):
    name: str = ""
    resources: Resources = field(default_factory=Resources)
    ports: tuple[Port, ...] = ()
    restart_policy: str = ""

    @property
    def is_sidecar(self) -> bool:
        return self.restart_policy == "Always"


class ClaimSource(_Part):
    claim_name: str


class Volume(_Part):
    name: str = ""
    persistent_volume_claim: ClaimSource | None = None
    ephemeral: dict[str, Any] | None = None
    aws_elastic_block_store: dict[str, Any] | None = None
    gce_persistent_disk: dict[str, Any] | None = None
    iscsi: dict[str, Any] | None = None
    rbd: dict[str, Any] | None = None


class Named(_Part):
    name: str = ""


class PodSpec(_Part):
    node_name: str = ""
    scheduler_name: str = "default-scheduler"
    scheduling_gates: tuple[Named, ...] = ()
    containers: tuple[Container, ...] = ()
    init_containers: tuple[Container, ...] = ()
    resources: Resources | None = None
    overhead: Quantities = {}
    resource_claims: tuple[Named, ...] = ()
    host_network: bool = False
    node_selector: dict[str, str] = {}
    affinity: Affinity | None = None
    tolerations: tuple[Toleration, ...] = ()
    topology_spread_constraints: tuple[SpreadConstraint, ...] = ()
    priority: int | None = None
    priority_class_name: str = ""
    preemption_policy: str = ""
    volumes: tuple[Volume, ...] = ()


class ContainerStatus(_Part):
    name: str = ""
    resources: Resources | None = None
    allocated_resources: Quantities = {}


class Condition(_Part):
    type: str = ""
    status: str = ""
    reason: str = ""
    message: str = ""


class PodStatus(_Part):
    phase: str = ""
    nominated_node_name: str = ""
    conditions: tuple[Condition, ...] = ()
    container_statuses: tuple[ContainerStatus, ...] = ()
    init_container_statuses: tuple[ContainerStatus, ...] = ()


class Pod(Object):
    spec: PodSpec = field(default_factory=PodSpec)
    status: PodStatus = field(default_factory=PodStatus)

    @property
    def is_finished(self) -> bool:
        return self.status.phase in ("Succeeded", "Failed")

    @property
    def is_terminating(self) -> bool:
        return self.metadata.deletion_timestamp is not None

    @property
    def is_pending(self) -> bool:
        """It waits for its scheduler, and for nothing else."""
        return not (self.spec.node_name or self.spec.scheduling_gates or self.is_terminating or self.is_finished)

    @property
    def belongs_to_its_node(self) -> bool:
        """A DaemonSet's pod, or the mirror of a static one."""
        owner = self.metadata.controller
        is_mirror = "kubernetes.io/config.mirror" in self.metadata.annotations
        return is_mirror or (owner is not None and owner.kind in ("DaemonSet", "Node"))

    def condition(self, kind: str) -> Condition | None:
        return next((each for each in self.status.conditions if each.type == kind), None)


class Taint(_Part):
    key: str
    effect: str
    value: str = ""


class NodeSpec(_Part):
    unschedulable: bool = False
    taints: tuple[Taint, ...] = ()


class NodeStatus(_Part):
    allocatable: Quantities | None = None
    capacity: Quantities = {}


class Node(Object):
    spec: NodeSpec = field(default_factory=NodeSpec)
    status: NodeStatus = field(default_factory=NodeStatus)


class Namespace(Object):
    pass


class ClaimSpec(_Part):
    volume_name: str = ""
    access_modes: tuple[str, ...] = ()


class ClaimStatus(_Part):
    phase: str = ""


class PersistentVolumeClaim(Object):
    spec: ClaimSpec = field(default_factory=ClaimSpec)
    status: ClaimStatus = field(default_factory=ClaimStatus)


class VolumeAffinity(_Part):
    required: NodeSelector | None = None


class VolumeSpec(_Part):
    node_affinity: VolumeAffinity = field(default_factory=VolumeAffinity)


class PersistentVolume(Object):
    spec: VolumeSpec = field(default_factory=VolumeSpec)
