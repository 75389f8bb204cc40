"""From checked fields to parsed events: defaults, one spelling for each meaning, and checks across fields.

Everything here raises BadValue.
"""

from typing import Any, get_args

from placement_worker.events import model
from placement_worker.events.cache import BoundedCache
from placement_worker.events.constraint_fields import UnbuiltMatch
from placement_worker.events.constraints import ConstraintBuilder, check_count, check_match_count
from placement_worker.events.limits import MAX_GPUS, MAX_TOLERATION_PATTERNS
from placement_worker.events.model import DEFAULT_CELL, GPU, UNIT, Amounts, InputEvent, PortRanges, Spec
from placement_worker.events.quantity import format_quantity
from placement_worker.events.queues import check_queues
from placement_worker.events.reader import Fields, read_object
from placement_worker.events.values import BadValue, choice, expected, too_large
from placement_worker.rules.registry import RULE_OF_FIELD, rule_that_needs_job
from placement_worker.wire import types
from placement_worker.wire.rule_fields import SPEC_FIELDS, take_rules

_specs: BoundedCache[Spec, Spec] = BoundedCache()


def build_event(given: dict[str, Any], size: int) -> InputEvent:
    """`size` is that of the event's JSON. The caller adds the metadata."""
    if given.get("type") is None:
        raise BadValue(f"this field is required: one of {', '.join(types.EVENT_TYPES)}").inside("type")
    try:
        kind = types.EVENT_TYPES[choice(given.get("type"), types.EVENT_TYPES)]
    except BadValue as error:
        raise error.inside("type") from None
    fields = read_object(kind, given)
    del fields["type"]
    fields.pop("metadata", None)
    cell, at = fields.pop("cell", DEFAULT_CELL), fields.pop("at", None)
    if kind is types.TaskRequest:
        return _request(cell, at, fields, size)
    if kind is types.TaskAdopt:
        return _adoption(cell, at, fields, size)
    if kind is types.TaskRelease:
        return model.TaskRelease(cell, at, **fields)
    if kind is types.TaskUpdate:
        return _update(cell, at, fields)
    if kind is types.MoveRequest:
        return model.MoveRequest(cell, at, **fields)
    if kind is types.NodeUpdate:
        return model.NodeUpdate(cell, at, **build_equipment(fields))
    if kind is types.NodeRemove:
        return model.NodeRemove(cell, at, **fields)
    reset = fields.pop("reset", False)
    return model.PolicyUpdate(cell, at, _policy_changes(fields), reset)


def build_spec(fields: Fields, size: int) -> Spec:
    """Takes the fields of a Spec out of `fields`. Equal Specs are one object, for as long as the cache has room."""
    own = {name: fields.pop(name) for name in SPEC_FIELDS if name in fields}
    builder = ConstraintBuilder()
    if "constraints" in own or "affinities" in own:
        constraints, affinities = own.get("constraints", []), own.get("affinities", [])
        try:
            check_count(constraints + affinities)
        except BadValue as error:
            raise error.inside("constraints" if constraints else "affinities") from None
        own["constraints"] = builder.build_all(constraints, "constraints")
        if "affinities" in own:
            weights = (affinity["weight"] for affinity in affinities)
            own["affinities"] = tuple(map(model.Affinity, builder.build_all(affinities, "affinities"), weights))
    if "static_ports" in own:
        own["static_ports"] = _sorted_set(own["static_ports"])
    if "tolerations" in own:
        own["tolerations"] = _tolerations(own["tolerations"], builder)
    if "labels" in own:
        own["labels"] = tuple(own["labels"].items())
    rules: tuple[tuple[str, Any], ...] = ()
    if not own.keys().isdisjoint(RULE_OF_FIELD):
        _build_matches(own, builder)
        rules = take_rules(own)
    spec = Spec(rules=rules, **own)
    for field, args in rules:
        try:
            RULE_OF_FIELD[field].check_with(args, spec)
        except BadValue as error:
            raise error.inside(field) from None
    return _specs.get(spec) or _specs.keep(spec, spec, size)


def _tolerations(given: list[str | Fields], builder: ConstraintBuilder) -> model.Tolerations:
    patterns = {index: each["matches"] for index, each in enumerate(given) if isinstance(each, dict)}
    if len(patterns) > MAX_TOLERATION_PATTERNS:
        problem = f"{len(patterns):,} patterns is past the limit of {MAX_TOLERATION_PATTERNS}"
        raise too_large(problem).inside("tolerations")
    built = []
    for index, pattern in patterns.items():
        try:
            built.append(model.TaintPattern(builder.pattern(pattern)))
        except BadValue as error:
            raise error.inside("tolerations", index, "matches") from None
    return _sorted_set([each for each in given if isinstance(each, str)]) + _sorted_set(built)


def _build_matches(own: Fields, builder: ConstraintBuilder) -> None:
    """Converts in place each `Match` in the entries of a rule."""
    found = [
        (entry, (field, index, name), value)
        for field in RULE_OF_FIELD
        if isinstance(own.get(field), list)
        for index, entry in enumerate(own[field])
        if isinstance(entry, dict)
        for name, value in entry.items()
        if isinstance(value, UnbuiltMatch)
    ]
    try:
        check_match_count([constraint for _, _, match in found for constraint in match])
    except BadValue as error:
        raise error.inside(found[0][1][0]) from None
    for entry, path, match in found:
        entry[path[-1]] = builder.build_all(match, *path)


def _sorted_set(items: list[Any]) -> tuple[Any, ...]:
    return tuple(sorted(set(items)))


def check_needs(resources: Amounts) -> Amounts:
    for name, amount in resources:
        if name == GPU and amount > UNIT and amount % UNIT:
            problem = expected("whole devices, or a share of one (below 1)", format_quantity(GPU, amount))
            raise problem.inside("resources", GPU)
    return resources


def build_particulars(fields: Fields) -> Fields:
    """Converts a task's `gang`, `progress` and `replaces` in place."""
    if "gang" in fields:
        fields["gang"] = _gang(fields["gang"])
    if "progress" in fields:
        fields["progress"] = _progress(fields["progress"])
    if "replaces" in fields:
        fields["replaces"] = model.TaskRef(fields["replaces"]["task"], fields["replaces"].get("attempt", 0))
    return fields


def _progress(fields: Fields) -> model.Progress:
    versions = fields.pop("versions", {})
    try:
        named: Any = tuple([(choice(name, get_args(model.Updatable)), version) for name, version in versions.items()])
    except BadValue as error:
        raise error.inside("progress", "versions") from None
    updated = _sorted_set(fields.pop("updated", []))
    return model.Progress(**fields, updated=updated, versions=named)


def _gang(fields: Fields) -> model.Gang:
    size = fields["size"]
    if fields.get("min", size) > size:
        raise expected(f"at most the gang's size ({size})", fields["min"]).inside("gang", "min")
    if fields.get("min") == size:
        del fields["min"]
    return model.Gang(**fields)


def _task_fields(fields: Fields, size: int) -> Fields:
    spec = build_spec(fields, size)
    resources = check_needs(fields.pop("resources", ()))
    built = {"attempt": 0, "job": None, "resources": resources, "spec": spec} | build_particulars(fields)
    if built["job"] is None and (rule := rule_that_needs_job(spec)):
        raise BadValue("counts the tasks of a job, so the request needs a job").inside(rule)
    return built


def _request(cell: str, at: int | None, fields: Fields, size: int) -> model.TaskRequest:
    request = model.TaskRequest(cell, at, **_task_fields(fields, size))
    if request.job is None and request.spec.max_disrupted:
        raise BadValue("counts the tasks of a job, so the request needs a job").inside("max_disrupted")
    return request


def _update(cell: str, at: int | None, fields: Fields) -> model.TaskUpdate:
    if "labels" in fields:
        fields["labels"] = tuple(fields["labels"].items())
    check_needs(fields.get("resources", ()))
    return model.TaskUpdate(cell, at, **fields)


def _adoption(cell: str, at: int | None, fields: Fields, size: int) -> model.TaskAdopt:
    ports, gpus = _sorted_set(fields.pop("ports", [])), fields.pop("gpus", None)
    unpooled = _sorted_set(fields.pop("unpooled", []))
    adoption = model.TaskAdopt(cell, at, ports=ports, unpooled=unpooled, **_task_fields(fields, size))
    if both := set(ports).intersection(adoption.spec.static_ports):
        raise BadValue(f"{min(both)} is in static_ports too; a port is either dynamic or static").inside("ports")
    devices = _count_devices(adoption.resources)
    if gpus is not None:
        if len(gpus) != devices or len(set(gpus)) != devices:
            problem = f"must list as many different devices as resources.gpu needs, which is {devices}"
            raise BadValue(problem).inside("gpus")
        adoption.gpus = _sorted_set(gpus) or None
    return adoption


def _count_devices(resources: Amounts) -> int:
    devices = -(-dict(resources).get(GPU, 0) // UNIT)
    if devices > MAX_GPUS:
        raise too_large(f"{devices:,} GPUs is past the limit of {MAX_GPUS} a node").inside("resources", GPU)
    return devices


def build_equipment(fields: Fields) -> Fields:
    """Checks and converts a node's `resources`, `revocable`, `ports`, `taints` and `bad_gpus` in place."""
    if resources := fields.get("resources"):
        if (gpus := dict(resources).get(GPU, 0)) % UNIT:
            raise expected("a whole number of devices", format_quantity(GPU, gpus)).inside("resources", GPU)
        _count_devices(resources)
    if GPU in dict(fields.get("revocable", ())):
        raise BadValue("GPUs can't be revocable; list them in resources").inside("revocable", GPU)
    if "ports" in fields:
        fields["ports"] = _merge(fields["ports"])
    for name in ("taints", "bad_gpus"):
        if name in fields:
            fields[name] = _sorted_set(fields[name])
    return fields


def _merge(ranges: list[tuple[int, int]]) -> PortRanges:
    merged: list[tuple[int, int]] = []
    for first, last in sorted(ranges):
        if merged and first <= merged[-1][1] + 1:
            merged[-1] = (merged[-1][0], max(merged[-1][1], last))
        else:
            merged.append((first, last))
    return tuple(merged)


def _policy_changes(fields: Fields) -> Fields:
    if "weights" in fields:
        fields["weights"] = tuple((name, weight) for name, weight in fields["weights"].items() if weight)
    if "roles" in fields:
        builder = ConstraintBuilder()
        fields["roles"] = {name: _role(name, role, builder) for name, role in fields["roles"].items()}
    if "queues" in fields:
        fields["queues"] = {name: model.QueueSettings(**queue) for name, queue in fields["queues"].items()}
        check_queues(fields["queues"])
    return fields


def _role(name: str, fields: Fields, builder: ConstraintBuilder) -> model.Role:
    try:
        check_count([fields])
        any_of = builder.any_of(fields["any_of"]) if "any_of" in fields else None
    except BadValue as error:
        raise error.inside("roles", name) from None
    return model.Role(any_of, fields.get("suppressed", False))
