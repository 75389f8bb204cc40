"""Real Kafka for tests, started the way `placement-worker dev-broker` starts it."""

import os
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from placement_worker.devbroker import Broker, KafkaUnavailable, find_kafka, free_port

# Short-lived brokers start sooner without the optimising compiler and the concurrent collector.
SMALL_JVM = ("-Xms128m", "-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData")


def require_kafka():
    """Kafka's installation. Without one the test skips, except under CI, where it fails."""
    try:
        return find_kafka(print)
    except KafkaUnavailable as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(f"NOT TESTED AGAINST KAFKA: {error}")


def small_broker(kafka, folder, properties=None, **options):
    """A broker on a free port, not yet started."""
    return Broker(kafka, free_port(), folder, properties, java_options=SMALL_JVM, **options)


def add_listener(broker, name, protocol):
    """Give an unstarted broker a further listener (SSL, SASL_SSL, ...) and return its address."""
    address = f"127.0.0.1:{free_port()}"
    broker.properties["listeners"] += f",{name}://{address}"
    broker.properties["advertised.listeners"] += f",{name}://{address}"
    broker.properties["listener.security.protocol.map"] += f",{name}:{protocol}"
    return address


def unique_prefix():
    return f"test-{uuid.uuid4().hex[:12]}"


class Cluster:
    """Three nodes, each a broker and a controller, that keep three copies and need two. Ready on entry."""

    def __init__(self, kafka, folder, properties=None):
        replicated = {
            "default.replication.factor": "3",
            "min.insync.replicas": "2",
            "offsets.topic.replication.factor": "3",
            "offsets.topic.num.partitions": "3",
            "transaction.state.log.replication.factor": "3",
            "transaction.state.log.min.isr": "2",
            "transaction.state.log.num.partitions": "3",
            **(properties or {}),
        }
        self.brokers = [
            small_broker(kafka, folder / f"broker-{n}", {**replicated, "node.id": str(n)}, cluster_id="A" * 21 + "g")
            for n in (1, 2, 3)
        ]
        voters = ",".join(f"{n}@{broker.controller_address}" for n, broker in enumerate(self.brokers, 1))
        for broker in self.brokers:
            broker.properties["controller.quorum.voters"] = voters
        self.address = ",".join(broker.address for broker in self.brokers)

    def __enter__(self):
        try:
            with ThreadPoolExecutor() as pool:
                list(pool.map(Broker.start, self.brokers))
            for broker in self.brokers:
                broker.wait_ready()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception):
        for broker in self.brokers:
            broker.kill()
