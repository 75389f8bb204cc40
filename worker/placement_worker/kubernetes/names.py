"""Ids, and the labels that the translation adds. Their keys have a colon, which no key in Kubernetes can have."""

from hashlib import sha256

from placement_worker.events.limits import MAX_NAME_CHARS
from placement_worker.kubernetes.errors import MalformedError
from placement_worker.kubernetes.objects import Pod

SCHEDULER_NAME = "placement-worker"
NAME_LABEL = "kubernetes.io/metadata.name"  # every namespace has it

# On nodes.
CLUSTER = "kubernetes:cluster"  # the same on all, for rules that span the cluster
UNSCHEDULABLE = "kubernetes:unschedulable"
SOFT_TAINTS = "kubernetes:prefer-no-schedule"
UNSUPPORTED = "kubernetes:unsupported"  # on none
OF_NODES = (CLUSTER, UNSCHEDULABLE, SOFT_TAINTS)

# On tasks.
NAMESPACE = "kubernetes:namespace"
NAMESPACE_LABEL = "namespace:"  # and the key
TERMINATING = "kubernetes:terminating"
HOST_PORTS = "kubernetes:host-ports"
SOLE_CLAIMS = "kubernetes:sole-claims"

_KEY_CHARS = 170  # leaves room for a taint's value and effect
_DIGEST_CHARS = 16
_UID_CHARS = 8


def fitted(name: str, most: int = MAX_NAME_CHARS) -> str:
    """Kubernetes allows longer names than events do."""
    if len(name) <= most:
        return name
    return f"{name[: most - _DIGEST_CHARS - 1]}~{sha256(name.encode()).hexdigest()[:_DIGEST_CHARS]}"


def key(label: str) -> str:
    return fitted(label, _KEY_CHARS)


def node_label(label: str) -> str:
    """The attribute that reads this label, even if it is called `zone` or `node`."""
    if not label:
        raise MalformedError("a topologyKey or a selector's key is empty")
    return f"labels.{key(label)}"


def task_id(pod: Pod) -> str:
    """The start of the UID makes a name that is used again a new task."""
    meta = pod.metadata
    return fitted("/".join(filter(None, (meta.namespace, meta.name, meta.uid[:_UID_CHARS]))))
