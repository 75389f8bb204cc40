"""What a CSV header stands for, however it is spelled."""

import re
from typing import Literal, TypeAlias

Kind: TypeAlias = Literal["node", "task"]

# Names are compared as `key` gives them. The first that a file has is its id.
NODE_IDS = ("node", "nodename", "nodeid", "host", "hostname", "server", "servername", "machine", "machineid")
TASK_IDS = ("task", "taskid", "taskname", "pod", "podname")
JOB_IDS = ("jobid", "job", "jobname")
_ANY_IDS = ("instance", "instanceid", "instancename", "instancesn", "sn")
IDS: dict[Kind, tuple[str, ...]] = {
    "node": (*NODE_IDS[:3], "name", *NODE_IDS[3:], "id", *_ANY_IDS),
    "task": (*TASK_IDS, "id", "name", *_ANY_IDS, *JOB_IDS),
}

# Each field's form, and its other names.
FIELDS: dict[Kind, dict[str, tuple[str, ...]]] = {
    "node": {
        "cell": ("text",),
        "count": ("integer",),
        "labels": ("pairs",),
        "hostname": ("text",),
        "region": ("text",),
        "zone": ("text", "az", "availabilityzone"),
        "state": ("text",),
        "taints": ("list", "taint"),
        "ports": ("list",),
        "lease": ("duration",),
    },
    "task": {
        "cell": ("text",),
        "count": ("integer", "replicas", "workers", "workernum"),
        "labels": ("pairs",),
        "node": ("text", "nodename", "nodeid"),
        "job": ("text", "jobid", "jobname"),
        "group": ("text",),
        "role": ("text",),
        "queue": ("text",),
        "attempt": ("integer",),
        "priority": ("integer",),
        "preemptible": ("boolean",),
        "movable": ("boolean",),
        "ports": ("integer",),
        "tolerations": ("list", "toleration"),
        "spread": ("list",),
        "strategy": ("text",),
        "preferred_node": ("text",),
        "gang": ("text", "gangname"),
        "gang_size": ("integer",),
        "max_per_node": ("integer", "maxinstancepernode"),
        "timeout": ("duration",),
        "runtime": ("duration", "duration"),
        "max_runtime": ("duration", "timelimit", "walltime"),
        "at": ("time", "submit", "submittime", "arrival", "arrivaltime", "creationtime"),
        "start": ("time", "starttime", "scheduledtime"),
        "end": ("time", "endtime", "deletiontime"),
    },
}

_BYTES = {"b": "B", "byte": "B", "bytes": "B"} | {
    spelling.lower(): spelling.removesuffix("B")
    for prefix in "KMGTP"
    for spelling in (prefix, f"{prefix}B", f"{prefix}i", f"{prefix}iB")
}
_MILLI = dict.fromkeys(("m", "milli", "millis", "millicores", "millicpu"), "m")
_TIMES = {"ms": "ms"} | {
    spelling: word[0]
    for word in ("second", "sec", "minute", "min", "hour", "hr", "day")
    for spelling in (word[0], word, f"{word}s")
}
# For each form of value: how a unit may be spelled, and the suffix that events have for it.
UNITS: dict[str, dict[str, str]] = {
    "bytes": _BYTES,
    "amount": _MILLI | {"cores": ""},
    "duration": _TIMES,
    "time": _TIMES,
}

_RESOURCES = {
    "cpu": "v?cpus?|v?cores",
    "memory": "memory|mem|ram",
    "disk": "disk|storage|ephemeralstorage",
    "gpu": "gpus?|nvidiacomgpu",
}
_RESOURCE = re.compile(
    "(?:n|num|numberof|total|req|requested|allocatable)?(?:{})".format(
        "|".join(f"(?P<{name}>{names})" for name, names in _RESOURCES.items())
    )
    + "(?:count|num|cores|request(?:s|ed)?|req|capacity|allocatable|total|size|space){0,2}(?:in)?(?P<unit>[a-z]*)"
)
_FIELD_NAMES = {
    kind: {name: field for field, (_, *others) in fields.items() for name in (field.replace("_", ""), *others)}
    for kind, fields in FIELDS.items()
}
_TASKS_ONLY = {"job", "priority", "preemptible", "gang", "runtime", "max_runtime", "timeout", "tolerations", "queue"}
_NODES_ONLY = {"zone", "region", "taints", "lease", "rack"}


def key(header: str) -> str:
    """The same for "Memory (GiB)", "memory_gib" and "MemoryGiB"."""
    return re.sub(r"[^\w%]|_", "", header.lower()) or header


def label_key(header: str) -> str:
    return re.sub(r"\s+", "_", header.lower())


def resource_of(header: str) -> tuple[str, str | None] | None:
    """The resource that a header names, and its unit if it has one."""
    if match := _RESOURCE.fullmatch(key(header)):
        name = next(name for name in _RESOURCES if match[name])
        units = UNITS[form_of_resource(name)]
        if not match["unit"] or match["unit"] in units:
            return name, units.get(match["unit"])
    return None


def form_of_resource(name: str) -> str:
    return "bytes" if name in ("memory", "disk") else "amount"


def field_of(header: str, kind: Kind) -> tuple[str, str | None] | None:
    """The field that a header names, and its unit if it has one."""
    name, names = key(header), _FIELD_NAMES[kind]
    if name in names:
        return names[name], None
    for spelling, unit in _TIMES.items():
        field = names.get(name.removesuffix(spelling)) if name.endswith(spelling) else None
        if field and FIELDS[kind][field][0] in UNITS:
            return field, unit
    return None


def is_known(header: str) -> bool:
    is_id = any(key(header) in ids for ids in IDS.values())
    return is_id or any((resource_of(header), field_of(header, "task"), field_of(header, "node")))


def kinds_of(headers: list[str]) -> set[Kind]:
    """What the headers speak for: one kind, both or neither."""
    keys = set(map(key, headers))
    if keys.intersection(TASK_IDS):
        return {"task"}
    if keys.intersection(NODE_IDS):
        may_say_where = keys.intersection(JOB_IDS) or {"name", "node"} <= keys  # the node that a task runs on
        return {"node", "task"} if may_say_where else {"node"}
    fields = {found[0] for header in headers if (found := field_of(header, "task"))}
    kinds: set[Kind] = set()
    if fields & _TASKS_ONLY or "at" in fields or "replicas" in keys or any("request" in name for name in keys):
        kinds.add("task")
    if keys & _NODES_ONLY:
        kinds.add("node")
    return kinds
