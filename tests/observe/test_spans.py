import random

import pytest
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.sampling import DEFAULT_OFF, DEFAULT_ON
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import SpanKind, StatusCode
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from placement_worker.observe.otel.spans import Spans
from tests.kafka.bed import node, release, request
from tests.observe.rounds import START, Rounds

SAMPLED = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
UNSAMPLED = SAMPLED[:-2] + "00"


class Traced(Rounds):
    def __init__(self, sampler=DEFAULT_ON):
        super().__init__()
        self._exported = []
        self._spans = Spans(self._exported.append, sampler, Resource({}), InstrumentationScope("test"), "p", "p.tasks")

    def headers(self, *events, at=0, commit=True):
        """The traces that the round's decisions go out with."""
        report = self.run(*events, at=at)
        self._spans.decided(report)
        if commit:
            self._spans.committed(report)
        return [trace for trace, _ in report.output.traces.values()]

    def named(self, name):
        return [span for span in self._exported if span.name == name]

    @property
    def placements(self):
        return self.named("process p.tasks")


def test_one_span_runs_from_arrival_to_answer_and_every_decision_names_it():
    traced = Traced()
    waiting = traced.headers((request("t"), SAMPLED + " vendor=x"))
    assert traced.placements == []
    assigned = traced.headers(node(), at=2.5)
    released = traced.headers(release("t"), at=3)

    [span], rounds = traced.placements, traced.named("round")
    assert waiting == assigned == released == [f"{SAMPLED[:36]}{span.context.span_id:016x}-01 vendor=x"]
    assert (span.parent.span_id, span.context.trace_state["vendor"]) == (0xB7AD6B7169203331, "x")
    assert (span.kind, span.start_time, span.end_time) == (SpanKind.CONSUMER, START * 1000, rounds[1].end_time)
    assert dict(span.attributes) == {
        "messaging.system": "kafka",
        "messaging.operation.name": "process",
        "messaging.operation.type": "process",
        "messaging.destination.name": "p.tasks",
        "placement.cell": "default",
        "placement.task": "t",
        "placement.decision": "task.assigned",
        "placement.node": "n1",
        "placement.wait": 2.5,
    }
    assert len(rounds) == 3
    assert [link.context for link in span.links] == [rounds[1].context]
    assert [link.context for link in rounds[1].links] == [span.parent]


def test_a_round_that_is_not_committed_leaves_no_span():
    traced = Traced()
    assert traced.headers(node(), (request("t"), SAMPLED), commit=False)
    assert traced.placements == traced.named("round") == []


def test_a_failure_is_an_error_unless_it_was_asked_for():
    traced = Traced()
    traced.headers((request("never", max_rounds=1), SAMPLED), (request("dropped"), SAMPLED), release("dropped"))
    outcomes = {span.attributes["placement.reason"]: span.status.status_code for span in traced.placements}
    assert outcomes == {"max_rounds_exceeded": StatusCode.ERROR, "cancelled": StatusCode.UNSET}


def test_requests_that_share_a_parent_get_spans_of_their_own():
    traced = Traced()
    requests = [request("a", "lots"), request("a", "more"), request("a"), request("b"), request("a", cell="other")]
    traced.headers(node(), node(cell="other"), *((event, SAMPLED) for event in requests))
    traced.headers((request("a", attempt=1), SAMPLED), at=1)
    assert len({span.context.span_id for span in traced.placements}) == len(traced.placements) == 6


def test_an_unsampled_request_passes_through_and_only_linked_rounds_escape_the_sampler():
    traced = Traced(DEFAULT_OFF)
    assert traced.headers(node(), (request("a"), UNSAMPLED)) == [UNSAMPLED]
    assert traced.placements == traced.named("round") == []
    traced.headers((request("b"), SAMPLED))
    assert len(traced.placements) == len(traced.named("round")) == 1


@pytest.mark.parametrize("parent_based", ["", "parentbased_"])
@pytest.mark.parametrize("name", ["always_on", "always_off", "traceidratio"])
def test_the_same_requests_are_sampled_as_the_sdk_would_sample(monkeypatch, parent_based, name):
    monkeypatch.setenv("OTEL_TRACES_SAMPLER", parent_based + name)
    monkeypatch.setenv("OTEL_TRACES_SAMPLER_ARG", "0.3")
    provider, draw = TracerProvider(shutdown_on_exit=False), random.Random(1).getrandbits
    traces = [f"00-{draw(128):032x}-{draw(64):016x}-{draw(8):02x}" for _ in range(60)]
    traced = Traced(provider.sampler)
    sent = traced.headers(node(), *((request(trace), trace) for trace in traces))

    def wanted(trace):
        parent = TraceContextTextMapPropagator().extract({"traceparent": trace})
        return provider.get_tracer("plain").start_span("placement", parent).is_recording()

    assert [span.attributes["placement.task"] for span in traced.placements] == list(filter(wanted, traces))
    for before, after in zip(traces, sent, strict=True):
        assert after != before and int(after[-2:], 16) & 1 if wanted(before) else after == before


def test_an_update_continues_the_requests_trace_and_a_node_status_has_none():
    traced = Traced()
    assigned = traced.headers(node(lease=5), (request("t"), SAMPLED))
    updated = traced.headers({"type": "task.update", "task": "t", "priority": 1}, at=1)
    assert (updated, traced.headers(at=5), len(traced.placements)) == (assigned, [], 1)
    assert traced.named("round")[-1].attributes["placement.decisions"] == 1
