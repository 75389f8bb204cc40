"""Writes and reads topics with confluent-kafka, a client that shares nothing with the worker's."""

import json

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

from tests.support.waiting import wait_until


def client_settings(address, settings=None):
    return {"bootstrap.servers": address, "log_level": 2, **(settings or {})}


def create_topic(address, topic, partitions=1, replicas=-1, config=None):
    admin = AdminClient(client_settings(address))
    admin.create_topics([NewTopic(topic, partitions, replicas, config=config or {})])[topic].result(60)
    wait_for_topics(address, [topic])


def wait_for_topics(address, topics):
    """Wait until each topic exists and has leaders."""
    admin = AdminClient(client_settings(address))

    def led():
        known = admin.list_topics(timeout=60).topics
        return all(t in known and all(p.leader >= 0 for p in known[t].partitions.values()) for t in topics)

    wait_until(led, f"the topics {topics}")


class Sender:
    """A producer with librdkafka's default partitioner, which is not the worker's."""

    def __init__(self, address, settings=None):
        defaults = {"enable.idempotence": True, "queue.buffering.max.messages": 0}
        self._producer = Producer(client_settings(address, defaults | (settings or {})))
        self._errors = []

    def send(self, topic, event, **options):
        """Queue a dict (as JSON, keyed by its cell), or bytes or None as they are. Options: key, partition, headers."""
        if isinstance(event, dict):
            options.setdefault("key", event.get("cell", "default"))
            event = json.dumps(event).encode()
        self._producer.produce(topic, event, on_delivery=self._delivered, **options)
        self._producer.poll(0)

    def flush(self, timeout=120):
        assert self._producer.flush(timeout) == 0, "the broker did not take every record"
        assert not self._errors, self._errors[:3]

    def _delivered(self, error, _record):
        if error:
            self._errors.append(error)


def send(address, topic, events, settings=None, **options):
    """Send events to a topic, once it exists, and wait until the broker has them."""
    if not settings or "security.protocol" not in settings:
        wait_for_topics(address, [topic])
    sender = Sender(address, settings)
    for event in events:
        sender.send(topic, event, **options)
    sender.flush()


class Reader:
    """Follows every partition of a topic from its start. `records` holds all that was read so far."""

    def __init__(self, address, topic, isolation="read_committed", settings=None):
        defaults = {
            "group.id": "never-joined",
            "enable.auto.commit": False,
            "enable.partition.eof": True,
            "isolation.level": isolation,
            "fetch.wait.max.ms": 100,
        }
        self.topic = topic
        self.records = []
        self._events = []
        self._consumer = Consumer(client_settings(address, defaults | (settings or {})))
        partitions = wait_until(
            lambda: self._consumer.list_topics(topic, timeout=60).topics[topic].partitions, f"the topic {topic}"
        )
        self._reached = dict.fromkeys(partitions, 0)
        self._consumer.assign([TopicPartition(topic, p, OFFSET_BEGINNING) for p in partitions])

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._consumer.close()

    @property
    def events(self):
        """The records' values, parsed as JSON."""
        self._events += [json.loads(record.value()) for record in self.records[len(self._events) :]]
        return self._events

    def poll(self, timeout=0.05):
        for record in self._consumer.consume(100_000, timeout):
            if record.error() is None:
                self.records.append(record)
                self._reached[record.partition()] = record.offset() + 1
            elif record.error().name() == "_PARTITION_EOF":
                self._reached[record.partition()] = record.offset()
            elif record.error().fatal():
                raise KafkaException(record.error())
        return self

    def until(self, condition, timeout=90):
        """Read until `condition(events)` holds, and return the events."""
        wait_until(
            lambda: condition(self.poll().events),
            lambda: f"more on {self.topic}, after {len(self.events)} events that end with {self.events[-3:]}",
            timeout,
            interval=0,
        )
        return self.events

    def to_end(self, timeout=90):
        """Read all that the topic shows now, and return the records."""
        ends = {p: wait_until(lambda p=p: self._watermarks(p), "the end offsets")[1] for p in self._reached}

        def done():
            self.poll()
            return all(self._reached[p] >= end for p, end in ends.items())

        wait_until(done, f"the end of {self.topic}", timeout, interval=0)
        return self.records

    def _watermarks(self, partition):
        try:
            return self._consumer.get_watermark_offsets(TopicPartition(self.topic, partition), timeout=10)
        except KafkaException:  # the partition is between leaders
            return None


def read_records(address, topic, **options):
    with Reader(address, topic, **options) as reader:
        return reader.to_end()


def read_events(address, topic, at_least=0, **options):
    """Everything on a topic as JSON, once it holds `at_least` events."""
    with Reader(address, topic, **options) as reader:
        reader.until(lambda events: len(events) >= at_least)
        reader.to_end()
        return reader.events
