"""The load generator and the reader of decisions. They use librdkafka, to leave the cores to what they measure."""

import itertools
import random
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager

import msgspec
from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaException, Message, Producer, TopicPartition

from benchmarks.figures import WorkNotDone, expect
from benchmarks.workloads import SEED

KEY = b"default"
PATIENCE_SECONDS = 60
TICK_SECONDS = 0.002

Headers = list[tuple[str, str | bytes | None]]


class Answer(msgspec.Struct, gc=False):
    type: str
    task: str


def trace_headers(sampled_share: float) -> Iterator[Headers]:
    """A `traceparent` for every request, as a producer that traces sends them."""
    rng = random.Random(SEED)
    for index in itertools.count():
        sampled = index % round(1 / sampled_share) == 0
        parent = f"00-{rng.getrandbits(128):032x}-{rng.getrandbits(64):016x}-{sampled:02x}"
        yield [("traceparent", parent.encode())]


class Traffic:
    """Talks to whatever serves one prefix's topics: the worker or the relay."""

    def __init__(self, address: str, prefix: str, reader: Consumer) -> None:
        self._address, self._topic, self._reader = address, f"{prefix}.tasks", reader
        self._nodes_topic = f"{prefix}.nodes"
        self._loader = Producer(
            {
                "bootstrap.servers": address,
                "transactional.id": f"{prefix}-load",
                "queue.buffering.max.messages": 0,
                "linger.ms": 20,
            }
        )
        self._loader.init_transactions(PATIENCE_SECONDS)

    def close(self) -> None:
        self._loader.close()

    def send(self, events: Sequence[bytes]) -> None:
        self._stage(events)
        self._loader.commit_transaction(PATIENCE_SECONDS)

    def drain(self, requests: Sequence[bytes], headers: Iterable[Headers] | None = None) -> tuple[float, int]:
        """The seconds from a backlog's appearing to its last committed answer, and how many were assignments.

        The backlog is written in a transaction, so it appears all at once and writing it is not timed.
        """
        self._stage(requests, headers)
        start = time.perf_counter()
        self._loader.commit_transaction(PATIENCE_SECONDS)
        messages: list[Message] = []
        while len(messages) < len(requests):
            batch = self._reader.consume(min(10_000, len(requests) - len(messages)), PATIENCE_SECONDS)
            if not batch:
                raise WorkNotDone(f"{len(messages)} of {len(requests)} requests were answered")
            messages += batch
        seconds = time.perf_counter() - start
        return seconds, sum(answer.type == "task.assigned" for answer in _answers(messages))

    def latencies(self, requests: Sequence[bytes], per_second: int) -> list[float]:
        """Seconds from when each request was due to be sent, on a fixed schedule, to its committed assignment."""
        producer = self._live_producer()
        burst = round(per_second * TICK_SECONDS)
        start = time.perf_counter() + 0.05
        due = [start + index // burst * TICK_SECONDS for index in range(len(requests))]

        def send() -> None:
            for first in range(0, len(requests), burst):
                time.sleep(max(0, due[first] - time.perf_counter()))
                for request in requests[first : first + burst]:
                    producer.produce(self._topic, request, KEY, 0)
            producer.flush(PATIENCE_SECONDS)

        sender = threading.Thread(target=send)
        sender.start()
        messages: list[Message] = []
        seen = []
        while len(messages) < len(requests) and (message := self._reader.poll(PATIENCE_SECONDS)) is not None:
            messages.append(message)
            seen.append(time.perf_counter())
        sender.join()
        answers = _answers(messages)
        expect("assignments", sum(answer.type == "task.assigned" for answer in answers), len(requests))
        seen_at = {answer.task: moment for answer, moment in zip(answers, seen, strict=True)}
        tasks = (msgspec.json.decode(request)["task"] for request in requests)
        return [seen_at[task] - moment for task, moment in zip(tasks, due, strict=True)]

    def stream(self, events: Sequence[bytes], per_second: int) -> None:
        """Send node events at a steady rate."""
        producer, burst, start = self._live_producer(), round(per_second * TICK_SECONDS), time.perf_counter()
        for first in range(0, len(events), burst):
            time.sleep(max(0, start + first / per_second - time.perf_counter()))
            for event in events[first : first + burst]:
                producer.produce(self._nodes_topic, event, KEY, 0)
            producer.poll(0)
        expect("unsent events", producer.flush(PATIENCE_SECONDS), 0)

    def _live_producer(self) -> Producer:
        # With one request in flight, a slow broker gets larger batches instead of a growing queue of small ones.
        producer = Producer(
            {"bootstrap.servers": self._address, "linger.ms": 1, "max.in.flight": 1, "socket.nagle.disable": True}
        )
        producer.list_topics(self._topic, PATIENCE_SECONDS)
        return producer

    def _stage(self, events: Sequence[bytes], headers: Iterable[Headers] | None = None) -> None:
        self._loader.begin_transaction()
        for event, its_headers in zip(events, headers or itertools.repeat([]), strict=False):
            self._loader.produce(self._topic, event, KEY, 0, headers=its_headers)
        expect("unsent events", self._loader.flush(PATIENCE_SECONDS), 0)


@contextmanager
def connect(address: str, prefix: str) -> Iterator[Traffic]:
    settings = {
        "bootstrap.servers": address,
        "group.id": f"{prefix}-reader",
        "isolation.level": "read_committed",
        "enable.auto.commit": False,
        "enable.auto.offset.store": False,
        "fetch.queue.backoff.ms": 1,
        "socket.nagle.disable": True,
    }
    with closing(Consumer(settings)) as reader:
        reader.assign([TopicPartition(f"{prefix}.decisions", 0, OFFSET_BEGINNING)])
        with closing(Traffic(address, prefix, reader)) as traffic:
            yield traffic


def _answers(messages: list[Message]) -> list[Answer]:
    decode = msgspec.json.Decoder(Answer).decode
    answers = []
    for message in messages:
        if message.error():
            raise KafkaException(message.error())
        answers.append(decode(message.value() or b""))
    expect("tasks answered", len({answer.task for answer in answers}), len(answers))
    return answers
