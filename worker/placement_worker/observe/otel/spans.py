"""A span for each committed round, and one for the placement of each sampled request.

A placement span runs from a task's arrival to its answer, which may come from another worker after a restart.
Its id is therefore a hash of the request's identity. Every decision about the task can name that id as its parent
with nothing stored, and the span itself is made only once the answer is committed.
"""

from hashlib import blake2b
from typing import TypeAlias

from opentelemetry.context import Context
from opentelemetry.sdk.trace.id_generator import RandomIdGenerator
from opentelemetry.sdk.trace.sampling import ALWAYS_ON, ParentBased, Sampler, TraceIdRatioBased
from opentelemetry.trace import (
    Link,
    NonRecordingSpan,
    SpanContext,
    SpanKind,
    StatusCode,
    TraceFlags,
    Tracer,
    TraceState,
    set_span_in_context,
)

from placement_worker.events.decisions import Decision, TaskAdopted, TaskAssigned, TaskFailed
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
_ROUND_LINKS = 32
_ROOT = Context()


class GivenIds(RandomIdGenerator):
    """The ids of the next span."""

    trace_id = span_id = 0

    def generate_trace_id(self) -> int:
        return self.trace_id

    def generate_span_id(self) -> int:
        return self.span_id


class Spans(Observer):
    def __init__(self, tracer: Tracer, ids: GivenIds, sampler: Sampler, group: str, topic: str) -> None:
        self._tracer, self._ids, self._sampler, self._topic = tracer, ids, sampler, topic
        self._random = RandomIdGenerator()
        self._messaging: Attributes = {
            "messaging.system": "kafka",
            "messaging.operation.type": "process",
            "messaging.consumer.group.name": group,
        }

    def decided(self, report: RoundReport) -> None:
        traces, decisions = report.output.traces, report.output.decisions
        for index, (trace, arrived_at) in self._sampled(traces).items():
            span_id = _placement_id(trace, decisions[index])
            flags = int(trace[_FLAGS], 16) | TraceFlags.SAMPLED
            traces[index] = f"00-{trace[_TRACE_ID]}-{span_id}-{flags:02x}{trace[_STATE]}", arrived_at
            if isinstance(decisions[index], _ANSWERS):
                report.answered_traces[index] = trace

    def committed(self, report: RoundReport) -> None:
        parents = {index: _context(trace) for index, trace in report.answered_traces.items()}
        trace_id = self._random.generate_trace_id()
        # A round that placed a sampled request is kept whatever the sampler says, so that no link dangles.
        if not (parents or self._sampler.should_sample(_ROOT, trace_id, "round").decision.is_sampled()):
            return
        messaging = self._messaging | {"messaging.destination.partition.id": str(report.partition)}
        links = [Link(self._round(report, trace_id, messaging, list(parents.values())[:_ROUND_LINKS]))]
        messaging |= {"messaging.operation.name": "process", "messaging.destination.name": self._topic}
        for index, parent in parents.items():
            self._placement(report, index, parent, messaging, links)

    def _sampled(self, traces: Traces) -> Traces:
        """What the sampler would say of each, read off the text: asking it would cost a third of a placement."""
        if isinstance(self._sampler, ParentBased):
            return {index: pair for index, pair in traces.items() if pair[0][_LAST_FLAG_DIGIT] in _SAMPLED_DIGITS}
        if isinstance(self._sampler, TraceIdRatioBased):
            bound = self._sampler.bound
            return {index: pair for index, pair in traces.items() if int(pair[0][_TRACE_ID_END], 16) < bound}
        return traces.copy() if self._sampler is ALWAYS_ON else {}

    def _round(
        self, report: RoundReport, trace_id: int, messaging: Attributes, requests: list[SpanContext]
    ) -> SpanContext:
        attributes = messaging | {
            "messaging.operation.name": "round",
            "messaging.batch.message_count": report.records,
            "placement.decisions": len(report.output.decisions),
            "placement.forwarded": report.forwarded,
            "placement.rejected": len(report.rejections),
            "placement.waiting": report.waiting,
            "placement.lag": report.lag,
        }
        self._ids.trace_id, self._ids.span_id = trace_id, self._random.generate_span_id()
        links = list(map(Link, requests))
        span = self._tracer.start_span("round", _ROOT, SpanKind.CONSUMER, attributes, links, report.started_ns)
        for name, time in (("applied", report.applied_ns), ("decided", report.decided_ns)):
            span.add_event(name, timestamp=time)
        span.add_event("committing", timestamp=report.commit_ns)
        span.end(report.committed_ns)
        return span.get_span_context()

    def _placement(
        self, report: RoundReport, index: int, parent: SpanContext, messaging: Attributes, links: list[Link]
    ) -> None:
        decision, (trace, arrived_at) = report.output.decisions[index], report.output.traces[index]
        self._ids.span_id = int(trace[_SPAN_ID], 16)
        span = self._tracer.start_span(
            f"process {self._topic}",
            set_span_in_context(NonRecordingSpan(parent), _ROOT),
            SpanKind.CONSUMER,
            messaging | _describe(decision, arrived_at),
            links,
            min(arrived_at * 1000, report.started_ns),  # the cell's time can be ahead of this machine's
        )
        if isinstance(decision, TaskFailed) and decision.reason != "cancelled":
            span.set_attribute("error.type", decision.reason)
            span.set_status(StatusCode.ERROR, decision.message)
        span.end(report.committed_ns)


def _placement_id(trace: str, decision: Decision) -> str:
    # A corrected request may use the attempt, and the trace, of an invalid one.
    invalid = isinstance(decision, TaskFailed) and decision.reason == "invalid" and decision.seq
    identity = (trace[_TRACE_ID], trace[_SPAN_ID], decision.cell, decision.task, decision.attempt, invalid)
    return blake2b(ascii(identity).encode(), digest_size=8).hexdigest()


def _context(trace: str) -> SpanContext:
    state = TraceState.from_header([trace[_STATE].strip()]) if trace[_STATE] else None
    return SpanContext(
        int(trace[_TRACE_ID], 16), int(trace[_SPAN_ID], 16), True, TraceFlags(int(trace[_FLAGS], 16)), state
    )


def _describe(decision: Decision, arrived_at: int) -> Attributes:
    attributes: Attributes = {
        "placement.cell": decision.cell,
        "placement.task": decision.task,
        "placement.attempt": decision.attempt,
        "placement.decision": type_name(type(decision)),
        "placement.seq": decision.seq,
        "placement.wait": max(0, parse_time(decision.time) - arrived_at) / SECOND,
    }
    for field in ("job", "node", "reason"):
        if (value := getattr(decision, field, None)) is not None:
            attributes[f"placement.{field}"] = value
    return attributes
