"""Keeps the cell's tasks the same as the cluster's pods."""

import logging
from datetime import datetime

from msgspec.structs import replace

from placement_worker.bridge.core.batch import Batch
from placement_worker.bridge.core.books import Books, Chore, Record, Stage
from placement_worker.bridge.core.gate import Gate
from placement_worker.events.model import DEFAULT_QUEUE, Outcome, TaskRef, TaskRelease, TaskRequest, TaskUpdate
from placement_worker.kubernetes.errors import UntranslatableError
from placement_worker.kubernetes.pods import Translator

log = logging.getLogger(__name__)

_OVERDUE_SECONDS = 60  # past a victim's grace period
_SOON_SECONDS = 0.1


class PodMirror:
    """For one batch, at one time."""

    def __init__(self, books: Books, gate: Gate, translator: Translator, cell: str, batch: Batch, now: float) -> None:
        self._books, self._gate, self._translator = books, gate, translator
        self._cell, self._batch, self._now = cell, batch, now

    def mirror(self, record: Record) -> None:
        if record.is_gone:
            self._forget(record)
        elif record.pod.spec.node_name:
            self._mirror_bound(record)
        elif record.stage is not Stage.BINDING or record.pod.is_terminating:
            self._mirror_unbound(record)
        elif (wanted := self._request(record)) and record.wanted and wanted.spec.labels != record.wanted.spec.labels:
            record.wanted = wanted  # the cell hears of it once the binding has ended
            self._books.unconfirmed[record] = None

    def _forget(self, record: Record) -> None:
        books = self._books
        if not record.pod.spec.node_name:
            self._break_gang_if_assigned(record)
        elif record.pod.spec.node_name == record.node:
            self._gate.bound(record)
        if record.pod.spec.node_name and (seat := self._gate.seat(record)):
            self._gate.recall_relying_on(seat, self._now)
        self._release(record)
        self._reprieve(record)
        books.vacate(record, record.pod.spec.node_name)
        books.unconfirmed.pop(record, None)
        books.confirmed.pop(record, None)

    def _mirror_bound(self, record: Record) -> None:
        books, node = self._books, record.pod.spec.node_name
        record.refusal = ""
        if record.stage in (Stage.ASSIGNED, Stage.BINDING) and record.node == node:
            record.stage, record.is_recalled = Stage.PLACED, False
            self._gate.bound(record)
        if record.doom and not self._is_overdue(record):
            books.chores.add((Chore.DELETE, record))
        before = self._gate.seat(record)
        wanted = record.wanted = self._adoption(record)
        if record.stage is Stage.PLACED and before and wanted and before.task.spec.labels != wanted.spec.labels:
            self._gate.recall_relying_on(before, self._now)
        if wanted is None or node not in books.nodes:
            self._release(record)
        elif record.doom and (record.has_ended or record.stage is Stage.ABSENT):
            pass  # evicted: it is released when it is gone
        elif record.stage is Stage.PLACED and not record.has_ended and _can_become(record.sent, wanted, placed=True):
            self._update(record, wanted)
        else:
            self._release(record)
            books.unconfirmed[record] = None
            if self._is_due(record):
                self._send(record, wanted, Stage.PLACED)
                record.node = node
                books.expect_echo(record)

    def _mirror_unbound(self, record: Record) -> None:
        self._reprieve(record)  # it was evicted before it could be bound
        if record.pod.is_terminating:
            self._break_gang_if_assigned(record)
        wanted = record.wanted = self._request(record)
        if wanted is None or record.has_ended or record.is_recalled or not _can_become(record.sent, wanted):
            self._release(record)
        elif record.stage is Stage.WAITING:
            self._update(record, wanted)
        elif record.sent is not None and _updatable(record.sent) != _updatable(wanted):
            self._release(record)
        if wanted is not None and record.stage is Stage.ABSENT and self._is_due(record):
            if self._gate.assignments.counts_a_phantom(wanted):  # its assignment would only be recalled
                self._books.changed.add_at(record, self._now + _SOON_SECONDS)
            else:
                self._send(record, wanted, Stage.WAITING)

    def _request(self, record: Record) -> TaskRequest | None:
        pod, translator = record.pod, self._translator
        # A new namespace may be seen after its first pod, and rules read its labels.
        if pod.is_pending and pod.spec.scheduler_name == translator.scheduler_name:
            try:
                if pod.metadata.namespace in translator.namespaces:
                    return translator.request(pod).parsed
            except UntranslatableError as error:
                self._books.refuse(record, f"The pod can't be scheduled: {error}.")
        return None

    def _adoption(self, record: Record) -> TaskRequest | None:
        try:
            adoption = self._translator.adoption(record.pod).parsed
        except UntranslatableError as error:
            log.warning("this pod's room is not counted", extra={"task": record.task, "cause": str(error)})
            return None
        if record.overstays:
            return replace(adoption, gang=None, spec=replace(adoption.spec, preemptible=False))
        # Or a gang that is made anew would count its old members, and start with too few.
        return replace(adoption, gang=None) if record.pod.is_terminating else adoption

    def _is_overdue(self, record: Record) -> bool:
        """A victim that stays, as on a dead node, is booked again. Or pods would wait for its room for ever."""
        ends = record.pod.metadata.deletion_timestamp
        due = (record.doomed_at if ends is None else datetime.fromisoformat(ends).timestamp()) + _OVERDUE_SECONDS
        if self._now < due:
            self._books.changed.add_at(record, due)
            return False
        record.overstays = True
        self._reprieve(record)
        return True

    def _is_due(self, record: Record) -> bool:
        if self._now < record.not_before:
            self._books.changed.add_at(record, record.not_before)
        return self._now >= record.not_before

    def _reprieve(self, record: Record) -> None:
        if record.doom:
            self._books.reprieve(record)
            self._gate.wake(record)

    def _break_gang_if_assigned(self, record: Record) -> None:
        if record.stage in (Stage.ASSIGNED, Stage.BINDING) or record.splits_gang:
            self._gate.break_gang(record, self._now)

    def _send(self, record: Record, task: TaskRequest, stage: Stage) -> None:
        record.stage, record.sent, record.sent_at = stage, task, self._books.tick
        if gang := record.gang:
            self._books.gangs.add(record, [gang])
        events = self._batch.requests if stage is Stage.WAITING else self._batch.adoptions
        events.append(replace(task, attempt=record.attempt))

    def _update(self, record: Record, wanted: TaskRequest) -> None:
        sent = record.sent
        assert sent is not None
        update = TaskUpdate(self._cell, None, record.task, record.attempt, force=True)
        if (sent.spec.labels, sent.resources) != (wanted.spec.labels, wanted.resources):
            self._batch.updates.append(replace(update, labels=wanted.spec.labels, resources=wanted.resources))
            if sent.spec.labels != wanted.spec.labels:
                self._books.expect_echo(record)
        if sent.spec.preemptible != wanted.spec.preemptible:
            self._batch.updates.append(replace(update, preemptible=wanted.spec.preemptible))
        if sent.queue != wanted.queue:  # by itself, as the policy may refuse it
            self._batch.updates.append(replace(update, queue=wanted.queue or DEFAULT_QUEUE))
        record.sent = replace(wanted, job=sent.job)
        if not record.echoes:
            self._books.unconfirmed.pop(record, None)

    def _release(self, record: Record) -> None:
        if record.sent is None:
            return
        books, pod = self._books, record.pod
        self._gate.drop(record, self._now)
        if record.stage is not Stage.PLACED and not record.has_ended:
            ref = TaskRef(record.task, record.attempt)
            self._gate.assignments.withdraw(ref, record.sent, was_assigned=record.stage is not Stage.WAITING)
        if record.node != pod.spec.node_name:
            books.vacate(record, record.node)
        if gang := record.gang:
            books.gangs.remove(record, [gang])
        outcome: Outcome = "failed" if pod.status.phase == "Failed" else "finished"
        self._batch.releases.append(TaskRelease(self._cell, None, record.task, record.attempt, outcome))
        books.unconfirmed.pop(record, None)
        record.attempt += 1
        record.stage, record.sent, record.node, record.echoes = Stage.ABSENT, None, "", 0
        record.has_ended = record.is_recalled = False


def _updatable(task: TaskRequest) -> tuple[object, ...]:
    return task.spec.labels, task.resources, task.spec.preemptible


def _can_become(sent: TaskRequest | None, wanted: TaskRequest, placed: bool = False) -> bool:
    """Without a new attempt. A placed task's other rules can't change, or only loosen."""
    if sent is None or placed:
        return sent is not None and (sent.spec.movable, sent.gang) == (wanted.spec.movable, wanted.gang)
    # An export adds `reserve_after` if the policy's has changed.
    spec = replace(sent.spec, labels=wanted.spec.labels, reserve_after=wanted.spec.reserve_after)
    fields = ("job", "gang", "queue", "preferred_node")
    return spec == wanted.spec and all(getattr(sent, name) == getattr(wanted, name) for name in fields)
