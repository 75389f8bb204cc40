"""Carries the core's bindings and chores out in Kubernetes."""

import asyncio
import logging
import time
from contextlib import suppress
from datetime import UTC, datetime
from http import HTTPStatus
from typing import Any

import msgspec

from placement_worker.bridge.api import Api, ApiError
from placement_worker.bridge.core.assignments import Assignment
from placement_worker.bridge.core.books import Chore, Record, Stage
from placement_worker.bridge.core.reconciler import Reconciler
from placement_worker.bridge.core.resuming import DISRUPTION_REASON
from placement_worker.bridge.lease import Lease
from placement_worker.bridge.metrics import Metrics
from placement_worker.kubernetes.objects import Pod
from placement_worker.observe.logs import Outage

log = logging.getLogger(__name__)

_FOR_GOOD = (HTTPStatus.BAD_REQUEST, HTTPStatus.FORBIDDEN, HTTPStatus.UNPROCESSABLE_ENTITY)
_SOON_SECONDS = 0.5
_RETRY_SECONDS = 3
_MESSAGE_CHARS = 1024


class Writer:
    """Every call raises LeaseLostError if this bridge may no longer write."""

    def __init__(self, api: Api, lease: Lease, reconciler: Reconciler, metrics: Metrics) -> None:
        self._api, self._lease, self._metrics = api, lease, metrics
        self._gate, self._books, self._name = reconciler.gate, reconciler.books, reconciler.translator.scheduler_name
        self._outages = {
            chore: Outage(log, "can't write to Kubernetes", None, chore=chore.name.lower()) for chore in Chore
        }

    async def bind(self, assignment: Assignment) -> None:
        record, node = assignment.record, assignment.record.node
        meta = record.pod.metadata
        binding = {"metadata": {"name": meta.name, "uid": meta.uid}, "target": {"kind": "Node", "name": node}}
        try:
            await self._write("bind", "POST", f"{_path(record.pod)}/binding", binding)
        except ApiError as error:
            pod = await self._read_again(record)
            if pod is None or pod.is_terminating or pod.spec.node_name not in ("", node):
                return  # the watch will show that
            if not pod.spec.node_name:
                log.warning("can't bind a pod", extra={"task": record.task, "node": node, "cause": str(error)})
                outcome = self._gate.refused if error.status in _FOR_GOOD else self._gate.failed
                outcome(assignment, f"The binding to {node} was refused: {error}", time.time())
                return
        self._gate.bound(record)
        self._books.reports.add((Chore.ANNOUNCE, record))

    async def do(self, chore: Chore, record: Record) -> None:
        """Each chore goes by the pod as it is now, so it is safe to repeat."""
        if record.is_gone:
            return
        act = {Chore.DELETE: self._delete, Chore.EVICT: self._evict, Chore.MARK: self._mark}.get(chore, self._announce)
        try:
            await act(record)
            self._outages[chore].end()
        except ApiError as error:
            # After a 404 or a 409 the watch soon brings the newer pod, or its end.
            is_behind = error.status in (HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT)
            if not is_behind:
                self._outages[chore].report(f"{record.task}: {error}")
            agenda = self._books.reports if chore is Chore.MARK else self._books.chores
            agenda.add_at((chore, record), time.time() + (_SOON_SECONDS if is_behind else _RETRY_SECONDS))

    async def _delete(self, record: Record) -> None:
        pod = record.pod
        if not record.doom or pod.is_terminating:
            return
        mark = _condition(pod, "DisruptionTarget", "True", DISRUPTION_REASON, f"{self._name}: {record.doom}")
        if mark is not None:
            patch = {"metadata": {"uid": pod.metadata.uid}, "status": {"conditions": [mark]}}
            await self._write("mark", "PATCH", f"{_path(pod)}/status", patch)
        await self._write("delete", "DELETE", _path(pod), {"preconditions": {"uid": pod.metadata.uid}})
        if mark is not None:
            log.info("deleted a pod", extra={"task": record.task, "cause": record.doom})
            await self._record_event(pod, "Normal", "Preempted", f"Deleted by {self._name}: {record.doom}")

    async def _evict(self, record: Record) -> None:
        pod = record.pod
        if pod.is_terminating or time.time() > record.evict_until:
            return
        if not pod.spec.node_name:  # it would be deleted without a look at its budget
            self._books.chores.add_at((Chore.EVICT, record), time.time() + _SOON_SECONDS)
            return
        options = {"preconditions": {"uid": pod.metadata.uid}}
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod.metadata.name}}
        try:
            await self._write("evict", "POST", f"{_path(pod)}/eviction", eviction | {"deleteOptions": options})
        except ApiError as error:
            if error.status != HTTPStatus.TOO_MANY_REQUESTS:
                raise
            self._books.chores.add_at((Chore.EVICT, record), time.time() + _RETRY_SECONDS)
            if record.refusal != str(error):
                record.refusal = str(error)
                log.info("an eviction must wait", extra={"task": record.task, "cause": record.refusal})
                await self._record_event(pod, "Warning", "EvictionBlocked", record.refusal)
            return
        log.info("evicted a pod", extra={"task": record.task, "node": pod.spec.node_name})

    async def _mark(self, record: Record) -> None:
        pod, status = record.pod, dict[str, Any]()
        if not pod.is_pending or record.stage is Stage.BINDING:
            return
        nominated = record.node if record.stage is Stage.ASSIGNED else ""
        if nominated != pod.status.nominated_node_name:
            status["nominatedNodeName"] = nominated or None
        message = record.refusal[:_MESSAGE_CHARS]
        if message and (mark := _condition(pod, "PodScheduled", "False", "Unschedulable", message)):
            status["conditions"] = [mark]
        if status:  # the version keeps it from landing after a binding
            patch = {"metadata": {"resourceVersion": pod.metadata.resource_version}, "status": status}
            await self._write("mark", "PATCH", f"{_path(pod)}/status", patch)
        if "conditions" in status:
            await self._record_event(pod, "Warning", "FailedScheduling", message)

    async def _announce(self, record: Record) -> None:
        meta = record.pod.metadata
        message = f"Successfully assigned {meta.namespace}/{meta.name} to {record.place}"
        await self._record_event(record.pod, "Normal", "Scheduled", message)

    async def _record_event(self, pod: Pod, kind: str, reason: str, message: str) -> None:
        """Like Kubernetes' own events, it may be lost."""
        meta, now = pod.metadata, _now()
        about = {"apiVersion": "v1", "kind": "Pod", "namespace": meta.namespace, "name": meta.name, "uid": meta.uid}
        event = {
            "metadata": {"name": f"{meta.name[:200].rstrip('.-')}.{time.time_ns():x}"},
            "involvedObject": about,
            "type": kind,
            "reason": reason,
            "message": message[:_MESSAGE_CHARS],
            "source": {"component": self._name},
            "reportingComponent": self._name,
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }
        with suppress(ApiError):
            await self._write("event", "POST", f"/api/v1/namespaces/{meta.namespace}/events", event)

    async def _read_again(self, record: Record) -> Pod | None:
        """None if it is gone."""
        while not record.is_gone:
            try:
                pod = msgspec.json.decode(await self._api.call("GET", _path(record.pod)), type=Pod)
                return pod if pod.metadata.uid == record.pod.metadata.uid else None
            except ApiError as error:
                if error.status == HTTPStatus.NOT_FOUND:
                    break
                self._lease.check()
                await asyncio.sleep(_SOON_SECONDS)
        return None

    async def _write(self, action: str, method: str, path: str, body: object) -> None:
        self._lease.check()
        try:
            await self._api.call(method, path, body)
        except ApiError as error:
            self._metrics.writes.labels(action, error.status).inc()
            raise
        self._metrics.writes.labels(action, HTTPStatus.OK.value).inc()


def _path(pod: Pod) -> str:
    return f"/api/v1/namespaces/{pod.metadata.namespace}/pods/{pod.metadata.name}"


def _condition(pod: Pod, kind: str, status: str, reason: str, message: str) -> dict[str, str] | None:
    """None if the pod has it already."""
    old = pod.condition(kind)
    if old is not None and (old.status, old.reason, old.message) == (status, reason, message):
        return None
    since = {} if old is not None and old.status == status else {"lastTransitionTime": _now()}
    return {"type": kind, "status": status, "reason": reason, "message": message, **since}


def _now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
