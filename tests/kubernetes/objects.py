"""Kubernetes' objects, spelled briefly."""

HOSTNAME, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
OURS = "placement-worker"


def node(name, cpu=4, labels=None, resources=None, **spec):
    room = {"cpu": str(cpu), "memory": "64Gi", "pods": "110", **(resources or {})}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {HOSTNAME: name, **(labels or {})}},
        "spec": spec,
        "status": {"capacity": room, "allocatable": dict(room)},
    }


def pod(name, cpu=1, labels=None, *, namespace="default", annotations=None, resources=None, ports=(), **spec):
    needs = {"cpu": str(cpu), **(resources or {})}
    container = {"name": "main", "image": "none", "resources": {"requests": needs, "limits": dict(needs)}}
    container["ports"] = [{"containerPort": port, "hostPort": port} for port in ports]
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "namespace": namespace, "labels": labels or {}, "annotations": annotations or {}},
        "spec": {"schedulerName": OURS, "containers": [container], **spec},
    }


def foreign(name, node_name, *arguments, **fields):
    """A pod that another scheduler has bound."""
    return pod(name, *arguments, nodeName=node_name, schedulerName="default-scheduler", **fields)


def member(gang, size, **more):
    """The labels of a gang's member."""
    return {"placement-worker/gang": gang, "placement-worker/gang-size": str(size), **more}


def away_from(app, key=HOSTNAME):
    return {"podAntiAffinity": {REQUIRED: [{"topologyKey": key, "labelSelector": {"matchLabels": {"app": app}}}]}}


def next_to(app, key=HOSTNAME):
    return {"podAffinity": {REQUIRED: [{"topologyKey": key, "labelSelector": {"matchLabels": {"app": app}}}]}}


def evenly(app, key=ZONE, when="DoNotSchedule"):
    return [
        {"topologyKey": key, "maxSkew": 1, "whenUnsatisfiable": when, "labelSelector": {"matchLabels": {"app": app}}}
    ]


def claim(name, volume_name=None, modes=("ReadWriteOnce",)):
    """Bound, if it has a volume."""
    annotations = {"pv.kubernetes.io/bind-completed": "yes"} if volume_name else {}
    return {
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": {"name": name, "namespace": "default", "annotations": annotations},
        "spec": {"accessModes": list(modes), "volumeName": volume_name, "resources": {"requests": {"storage": "1Gi"}}},
    }


def volume(name, labels=None, only_on=None):
    spec = {"accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"}, "hostPath": {"path": "/data"}}
    if only_on:
        term = {"matchExpressions": [{"key": HOSTNAME, "operator": "In", "values": [only_on]}]}
        spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": [term]}}
    return {
        "apiVersion": "v1",
        "kind": "PersistentVolume",
        "metadata": {"name": name, "labels": labels or {}},
        "spec": spec,
    }


def using(claim_name):
    return [{"name": "data", "persistentVolumeClaim": {"claimName": claim_name}}]
