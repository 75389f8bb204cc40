"""A pod as a request or an adoption."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from hashlib import sha256
from typing import Any, NamedTuple, TypeAlias

import msgspec

from placement_worker.events.limits import MAX_EVENT_BYTES
from placement_worker.events.model import TaskRequest
from placement_worker.events.rejection import Rejection
from placement_worker.kubernetes import names, ports, resources, selectors, taints, topology, volumes
from placement_worker.kubernetes.errors import UnsupportedError, UntranslatableError
from placement_worker.kubernetes.objects import Namespace, Pod
from placement_worker.kubernetes.options import QUEUE, read_options
from placement_worker.wire.decode import decode

Fields: TypeAlias = dict[str, Any]

_MOST_BYTES = MAX_EVENT_BYTES // 2  # the bridge spells it a little differently, and must still be able to send it
_OF_REQUESTS_ONLY = ("strategy", "preferred_node")


class Translation(NamedTuple):
    event: Fields
    parsed: TaskRequest


class Translator:
    """Its owner keeps `namespaces` and `storage` up to date."""

    def __init__(
        self, scheduler_name: str = names.SCHEDULER_NAME, queue_by_namespace: bool = False, cell: str | None = None
    ) -> None:
        self.scheduler_name, self._queue_by_namespace, self.cell = scheduler_name, queue_by_namespace, cell
        self.namespaces: dict[str, Namespace] = {}
        self.storage = volumes.Storage()

    def request(self, pod: Pod) -> Translation:
        """Raises UntranslatableError."""
        event = self._request(pod) | self._hard_rules(pod)
        with suppress(UntranslatableError):  # a wish that is past a limit must not keep the pod waiting
            return _checked(event | _soft_rules(pod, event))
        return _checked(event)

    def unplaceable_request(self, pod: Pod, cause: UnsupportedError) -> Translation:
        """A request that no node passes, and whose explanation names the cause."""
        never = selectors.equal(names.node_label(names.UNSUPPORTED), str(cause))
        return _checked(self._request(pod) | {"constraints": [never]})

    def adoption(self, pod: Pod) -> Translation:
        """The pod holds its room whatever is wrong with it, so each part that can't be translated is left out.

        Raises UntranslatableError only if no API server would have accepted it.
        """
        event = self._heading("task.adopt", pod, resources.capped(resources.needs(pod)))
        event |= {"node": pod.spec.node_name, "movable": False}
        if pod.spec.scheduler_name == self.scheduler_name:
            event["preemptible"] = True

        def labelled(group: dict[str, str]) -> Fields:
            return {"labels": event.get("labels", {}) | group}

        parts: list[Callable[[], Fields]] = [
            *(partial(labelled, group) for group in self._label_groups(pod)),
            lambda: self._queue(pod),
            lambda: _present(neighbors=topology.anti_affinity(pod)),
            lambda: self._hard_rules(pod) | {"movable": not pod.belongs_to_its_node},
            lambda: self._adopted_options(pod, event),
            lambda: _soft_rules(pod, event),
        ]
        bare = dict(event)
        with suppress(UntranslatableError):
            for part in parts:
                event |= part()
            return _checked(event)
        event = bare
        for part in parts:
            with suppress(UntranslatableError):
                event = _checked(event | part()).event
        return _checked(event)

    def _request(self, pod: Pod) -> Fields:
        event = self._heading("task.request", pod, resources.needs(pod))
        event |= {"labels": self._labels(pod)} | self._queue(pod)
        event |= {"preemptible": True, "timeout": 0, "max_rounds": 0}
        if pod.spec.preemption_policy == "Never":
            event["preempts"] = False
        event |= _scoped(pod, read_options(pod.metadata))
        if not event.keys() & {"gang", "max_runtime"}:
            event["reserve_after"] = 0  # it waits for ever, and would keep a node from pods that fit there as long
        return event | {"movable": False} if pod.belongs_to_its_node else event

    def _heading(self, kind: str, pod: Pod, needs: resources.Thousandths) -> Fields:
        meta = pod.metadata
        return _present(
            type=kind,
            cell=self.cell,
            task=names.task_id(pod),
            **_job(pod),
            resources=resources.written(needs),
            priority=pod.spec.priority,
            metadata={"namespace": meta.namespace, "name": meta.name, "uid": meta.uid},
        )

    def _queue(self, pod: Pod) -> Fields:
        return _present(queue=pod.metadata.namespace if self._queue_by_namespace else pod.metadata.labels.get(QUEUE))

    def _labels(self, pod: Pod) -> dict[str, str]:
        return {key: value for group in self._label_groups(pod) for key, value in group.items()}

    def _label_groups(self, pod: Pod) -> list[dict[str, str]]:
        """An adoption whose labels are past a limit keeps the groups that fit, in this order."""
        name = pod.metadata.namespace
        of_namespace = self.namespaces[name].metadata.labels if name in self.namespaces else {}
        added = {
            names.NAMESPACE: name,
            names.NAMESPACE_LABEL + names.NAME_LABEL: name,
            names.TERMINATING: "true" if pod.is_terminating else "",
            names.HOST_PORTS: ports.held(pod.spec),
            names.SOLE_CLAIMS: ",".join(self.storage.sole_claims(pod)),
        }
        return [
            *({key: value} for key, value in added.items() if value),
            {names.key(key): value for key, value in pod.metadata.labels.items()},
            {names.NAMESPACE_LABEL + names.key(key): value for key, value in of_namespace.items()},
        ]

    def _hard_rules(self, pod: Pod) -> Fields:
        spec = pod.spec
        if spec.resource_claims:
            name = spec.resource_claims[0].name
            raise UnsupportedError(f'resource claim "{name}" needs dynamic resource allocation, which is not supported')
        own = [selectors.equal(names.node_label(key), value) for key, value in sorted(spec.node_selector.items())]
        own += selectors.of_node_selector(spec.affinity.node_affinity.required if spec.affinity else None)
        constraints = [*own, *self.storage.constraints(pod)]
        if not taints.tolerates_unschedulable(spec.tolerations):
            constraints.append({"attribute": names.node_label(names.UNSCHEDULABLE), "op": "not_exists"})
        apart = [*ports.keep_apart(spec), *volumes.keep_apart(self.storage.sole_claims(pod))]
        return _present(
            constraints=constraints,
            tolerations=taints.tolerated(spec.tolerations),
            neighbors=[*apart, *topology.affinity(pod), *topology.anti_affinity(pod)],
            skew=topology.skew(pod, len(own)),
        )

    def _adopted_options(self, pod: Pod, event: Fields) -> Fields:
        options = {name: value for name, value in read_options(pod.metadata).items() if name not in _OF_REQUESTS_ONLY}
        if not event["movable"]:
            options.pop("movable", None)
        if pod.spec.scheduler_name != self.scheduler_name:  # nothing but a drain may end another scheduler's pod
            return {name: value for name, value in options.items() if name == "movable"}
        return _scoped(pod, options)


def _soft_rules(pod: Pod, event: Fields) -> Fields:
    preferred = pod.spec.affinity.node_affinity.preferred if pod.spec.affinity else ()
    terms = [(selectors.of_node_term(each.preference), each.weight) for each in preferred]
    affinities = [(term[0] if len(term) == 1 else {"any_of": [term]}) | {"weight": by} for term, by in terms if term]
    found: Fields = {"affinities": [*affinities, taints.soft_aversion(pod.spec.tolerations)]}
    if levels := topology.spread(pod):
        alike = sha256(msgspec.json.encode(pod.metadata.labels, order="sorted")).hexdigest()[:8]
        found |= {"spread": levels, "job": event.get("job") or f"{pod.metadata.namespace}/pods-{alike}"}
    return found


def _job(pod: Pod) -> Fields:
    """The pod's controller. A Deployment is one job, with a group for each revision."""
    meta, owner = pod.metadata, pod.metadata.controller
    if owner is None:
        return {}
    revision = meta.labels.get("pod-template-hash", "") if owner.kind == "ReplicaSet" else ""
    name = owner.name.removesuffix(f"-{revision}") if revision else owner.name
    return {"job": names.fitted(f"{meta.namespace}/{name}"), "group": revision}


def _scoped(pod: Pod, options: Fields) -> Fields:
    """A gang is known by its job too, and its members may have different controllers."""
    if "gang" not in options:
        return options
    return options | {"job": names.fitted(f"{pod.metadata.namespace}/{options['gang']['name']}")}


def _present(**fields: Any) -> Fields:
    return {name: value for name, value in fields.items() if value}


def _checked(event: Fields) -> Translation:
    if len(raw := msgspec.json.encode(event)) > _MOST_BYTES:
        raise UntranslatableError(f"its rules and labels take {len(raw):,} bytes, past the limit of {_MOST_BYTES:,}")
    try:
        parsed = decode(raw)
    except Rejection as rejection:
        raise UntranslatableError(rejection.message) from None
    assert isinstance(parsed, TaskRequest)
    return Translation(event, parsed)
