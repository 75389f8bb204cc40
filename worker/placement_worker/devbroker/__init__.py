"""Real Apache Kafka on loopback, for development, the demo and the tests."""

from placement_worker.devbroker.broker import Broker, BrokerError, free_port
from placement_worker.devbroker.install import KAFKA_VERSION, Installation, KafkaUnavailable, find_kafka

__all__ = ["KAFKA_VERSION", "Broker", "BrokerError", "Installation", "KafkaUnavailable", "find_kafka", "free_port"]
