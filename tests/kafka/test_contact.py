from types import SimpleNamespace

import pytest

from placement_worker.kafka.ownership import contact


@pytest.mark.parametrize(
    "cause, seconds, problem",
    [
        (None, 14, None),
        (None, 16, "waiting for Kafka for 16 s: no answer from kafka:9092"),
        ("refused", 4, None),
        ("refused", 6, "waiting for Kafka for 6 s: refused"),
    ],
)
def test_kafka_is_unreachable_soon_after_a_failure_and_later_after_mere_silence(monkeypatch, cause, seconds, problem):
    now = 0
    monkeypatch.setattr(contact, "time", SimpleNamespace(monotonic=lambda: now))
    kafka = contact.Contact("kafka:9092")
    kafka.heard()
    if cause:
        kafka.failed(cause)
    now = seconds
    assert kafka.problem == problem
    kafka.heard()
    assert kafka.problem is None
