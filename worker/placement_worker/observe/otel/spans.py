"""A span for each committed round, and one for the placement of each sampled request.

A placement span runs from a task's arrival to its answer, which may come from another worker after a restart.
Its id is therefore a hash of the request's identity. Every decision about the task can name that id as its parent
with nothing stored, and the span itself is made only once the answer is committed.

Spans are handed to the SDK finished, since a tracer can't be told their ids and costs three times as much.
Every attribute costs about half a placement to export, so there are few.
"""

from collections.abc import Callable
from functools import partial
from hashlib import blake2b
from typing import TypeAlias

from opentelemetry.context import Context
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import Event, ReadableSpan
from opentelemetry.sdk.trace.id_generator import RandomIdGenerator
from opentelemetry.sdk.trace.sampling import ALWAYS_ON, ParentBased, Sampler, TraceIdRatioBased
from opentelemetry.sdk.trace.sampling import Decision as Sampling
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import Link, SpanContext, SpanKind, Status, StatusCode, TraceFlags, TraceState

from placement_worker.events.decisions import AnyDecision, TaskAdopted, TaskAssigned, TaskFailed
from placement_worker.events.model import SECOND
from placement_worker.events.times import parse_time
from placement_worker.observe.metrics import type_name
from placement_worker.observe.observer import Observer, RoundReport

Attributes: TypeAlias = dict[str, str | int | float]
Traces: TypeAlias = dict[int, tuple[str, int]]

# The parts of a trace as the Kafka shell keeps it: a valid traceparent, then perhaps a space and a tracestate.
_TRACE_ID, _TRACE_ID_END, _SPAN_ID, _FLAGS = slice(3, 35), slice(19, 35), slice(36, 52), slice(53, 55)
_LAST_FLAG_DIGIT, _STATE = 54, slice(55, None)
_SAMPLED_DIGITS = frozenset("13579bdf")

_ANSWERS = (TaskAssigned, TaskAdopted, TaskFailed)
_MESSAGING: Attributes = {"messaging.system": "kafka", "messaging.operation.type": "process"}
_ROUND_LINKS = 8
_NO_PARENT = Context()
_NO_ERROR = Status()


class Spans(Observer):
    def __init__(
        self,
        export: Callable[[ReadableSpan], None],
        sampler: Sampler,
        resource: Resource,
        scope: InstrumentationScope,
        group: str,
        topic: str,
    ) -> None:
        self._export, self._sampler, self._group, self._topic = export, sampler, group, topic
        self._span = partial(ReadableSpan, kind=SpanKind.CONSUMER, resource=resource, instrumentation_scope=scope)
        self._random = RandomIdGenerator()

    def decided(self, report: RoundReport) -> None:
        traces, decisions = report.output.traces, report.output.decisions
        for index, (trace, arrived_at) in self._sampled(traces).items():
            span_id = _placement_id(trace, decisions[index])
            flags = int(trace[_FLAGS], 16) | TraceFlags.SAMPLED
            traces[index] = f"00-{trace[_TRACE_ID]}-{span_id}-{flags:02x}{trace[_STATE]}", arrived_at
            if isinstance(decisions[index], _ANSWERS):
                report.answered_traces[index] = trace

    def committed(self, report: RoundReport) -> None:
        parents = {index: _remote_context(trace) for index, trace in report.answered_traces.items()}
        trace_id = self._random.generate_trace_id()
        # A round that answered a sampled request is kept whatever the sampler says, so that no link dangles.
        if parents or self._sampler.should_sample(_NO_PARENT, trace_id, "round").decision is Sampling.RECORD_AND_SAMPLE:
            context = SpanContext(trace_id, self._random.generate_span_id(), False, TraceFlags(TraceFlags.SAMPLED))
            self._export(self._round(report, context, list(parents.values())[:_ROUND_LINKS]))
            links = [Link(context)]
            for index, parent in parents.items():
                self._export(self._placement(report, index, parent, links))

    def _sampled(self, traces: Traces) -> Traces:
        """What the sampler would say of each, read off the text: asking it would cost a third of a placement."""
        if isinstance(self._sampler, ParentBased):
            return {index: pair for index, pair in traces.items() if pair[0][_LAST_FLAG_DIGIT] in _SAMPLED_DIGITS}
        if isinstance(self._sampler, TraceIdRatioBased):
            bound = self._sampler.bound
            return {index: pair for index, pair in traces.items() if int(pair[0][_TRACE_ID_END], 16) < bound}
        return traces.copy() if self._sampler is ALWAYS_ON else {}

    def _round(self, report: RoundReport, context: SpanContext, requests: list[SpanContext]) -> ReadableSpan:
        attributes: Attributes = {
            **_MESSAGING,
            "messaging.operation.name": "round",
            "messaging.consumer.group.name": self._group,
            "messaging.destination.partition.id": str(report.partition),
            "messaging.batch.message_count": report.records,
            "placement.decisions": len(report.output.decisions),
            "placement.forwarded": report.forwarded,
            "placement.rejected": len(report.rejections),
            "placement.waiting": report.waiting,
            "placement.lag": report.lag,
        }
        steps = {"applied": report.applied_ns, "decided": report.decided_ns, "committing": report.commit_ns}
        return self._span(
            "round",
            context,
            attributes=attributes,
            events=[Event(name, timestamp=time) for name, time in steps.items()],
            links=list(map(Link, requests)),
            start_time=report.started_ns,
            end_time=report.committed_ns,
        )

    def _placement(self, report: RoundReport, index: int, parent: SpanContext, links: list[Link]) -> ReadableSpan:
        decision, (trace, arrived_at) = report.output.decisions[index], report.output.traces[index]
        assert isinstance(decision, _ANSWERS)
        attributes: Attributes = {
            **_MESSAGING,
            "messaging.operation.name": "process",
            "messaging.destination.name": self._topic,
            "placement.cell": decision.cell,
            "placement.task": decision.task,
            "placement.decision": type_name(type(decision)),
            "placement.wait": max(0, parse_time(decision.time) - arrived_at) / SECOND,
        }
        for field in ("attempt", "queue", "node", "reason"):
            if value := getattr(decision, field, None):
                attributes[f"placement.{field}"] = value
        status = _NO_ERROR
        if isinstance(decision, TaskFailed) and decision.reason != "cancelled":
            attributes["error.type"], status = decision.reason, Status(StatusCode.ERROR, decision.message)
        flags = TraceFlags(int(trace[_FLAGS], 16))
        return self._span(
            f"process {self._topic}",
            SpanContext(parent.trace_id, int(trace[_SPAN_ID], 16), False, flags, parent.trace_state),
            parent,
            attributes=attributes,
            links=links,
            status=status,
            start_time=min(arrived_at * 1000, report.started_ns),  # the cell's time can be ahead of this machine's
            end_time=report.committed_ns,
        )


def _placement_id(trace: str, decision: AnyDecision) -> str:
    # A corrected request may use the attempt, and the trace, of an invalid one.
    invalid = isinstance(decision, TaskFailed) and decision.reason == "invalid" and decision.seq
    identity = (trace[_TRACE_ID], trace[_SPAN_ID], decision.cell, decision.task, decision.attempt, invalid)
    return blake2b(ascii(identity).encode(), digest_size=8).hexdigest()


def _remote_context(trace: str) -> SpanContext:
    state = TraceState.from_header([trace[_STATE].strip()]) if trace[_STATE] else None
    return SpanContext(
        int(trace[_TRACE_ID], 16), int(trace[_SPAN_ID], 16), True, TraceFlags(int(trace[_FLAGS], 16)), state
    )
