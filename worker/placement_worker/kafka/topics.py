"""Creating the topics, and refusing settings that would lose data."""

import logging
from collections.abc import Iterable, Iterator
from itertools import chain

from aiokafka import errors
from aiokafka.protocol.admin import CreateTopicsRequest, DescribeConfigsRequest
from aiokafka.protocol.metadata import MetadataRequest

from placement_worker.kafka.errors import SetupError, UnavailableError
from placement_worker.kafka.io.broker_client import REQUEST_TIMEOUT_MS, BrokerClient, check
from placement_worker.kafka.io.transactional_producer import BATCH_BYTES
from placement_worker.kafka.settings import WorkerSettings

log = logging.getLogger(__name__)

DEFAULT_PARTITIONS = 8
_TOPIC_RESOURCE = 2
_RECORD_BYTES = 4 << 20  # room for the largest decision or state record
_ALL_TOPICS = {
    "cleanup.policy": "delete",
    "max.message.bytes": str(_RECORD_BYTES),
    "unclean.leader.election.enable": "false",
}
# Retention goes by timestamps, and a producer's may be in seconds or from a wrong clock.
_INPUT_TOPICS = {"message.timestamp.type": "LogAppendTime"}
# Small segments, because the newest one is never compacted and every restore reads it.
_STATE_TOPIC = {"cleanup.policy": "compact", "segment.bytes": str(64 << 20), "delete.retention.ms": str(86_400_000)}


async def partition_counts(brokers: BrokerClient, topics: Iterable[str]) -> dict[str, int]:
    """How many partitions each existing topic has. Creates nothing."""
    return {topic: len(replicas) for topic, replicas in (await _replica_counts(brokers, topics)).items()}


async def _replica_counts(brokers: BrokerClient, topics: Iterable[str]) -> dict[str, list[int]]:
    """For each partition of each existing topic."""
    response = await brokers.ask(MetadataRequest(list(topics), allow_auto_topic_creation=False))
    counts = {}
    for code, topic, _, partitions in response.topics:
        if code != errors.UnknownTopicOrPartitionError.errno:
            check(code, topic, "Describe")
            counts[topic] = [len(replicas) for _, _, _, replicas, *_ in partitions]
    return counts


async def ensure_topics(brokers: BrokerClient, settings: WorkerSettings) -> dict[str, int]:
    """Create the missing topics, check all, and return their partition counts."""
    topics = settings.topics
    counts = await partition_counts(brokers, topics)
    if missing := [topic for topic in topics if topic not in counts]:
        wanted = counts.get(topics.state) or settings.partitions or min(counts.values(), default=DEFAULT_PARTITIONS)
        if topics.state not in counts:
            check_partitions(counts, wanted)
        await create_topics(brokers, settings, missing, wanted)
        counts = await partition_counts(brokers, topics)
        if len(counts) < len(topics):
            raise UnavailableError("the new topics are not visible yet")
    replicas = await _replica_counts(brokers, topics)
    for topic in topics:
        config = await checked_config(brokers, topic, compacted=topic == topics.state)
        if topic in (topics.decisions, topics.state) and int(config["max.message.bytes"]) < _RECORD_BYTES:
            advice = f"set max.message.bytes={_RECORD_BYTES}, or a very large record will stall its partition"
            log.warning("a topic's size limit is low", extra={"topic": topic, "cause": advice})
        risks = _durability_risks(config, min(replicas.get(topic, ()), default=0), _wanted_replicas(brokers, settings))
        for risk in chain(risks, _timestamp_risks(config) if topic in (topics.nodes, topics.tasks) else ()):
            log.warning("a topic could lose records", extra={"topic": topic, "cause": risk})
    return counts


def _wanted_replicas(brokers: BrokerClient, settings: WorkerSettings) -> int:
    return settings.replication_factor or min(3, brokers.count)


def _durability_risks(config: dict[str, str], replicas: int, wanted: int) -> Iterator[str]:
    if config.get("unclean.leader.election.enable") == "true":
        yield "a replica that lacks committed records may become leader: set unclean.leader.election.enable=false"
    if 0 < replicas < wanted:
        yield f"a partition has {replicas} replica(s): raise that to {wanted} with kafka-reassign-partitions.sh"
    if replicas >= 3 and config.get("min.insync.replicas") == "1":
        yield "a write may be confirmed while only one broker has it: set min.insync.replicas=2"


def _timestamp_risks(config: dict[str, str]) -> Iterator[str]:
    if config.get("message.timestamp.type") == "CreateTime" and config.get("retention.ms") != "-1":
        yield (
            "retention goes by the producers' timestamps, so input with one in seconds is deleted at once: "
            "set message.timestamp.type=LogAppendTime"
        )


def check_partitions(counts: dict[str, int], shards: int) -> None:
    for topic, count in counts.items():
        if count < shards:
            raise SetupError(
                f"topic {topic} has {count} partition(s), but cells are spread over {shards}: add some with "
                f"`kafka-topics.sh --alter --topic {topic} --partitions {shards}`"
            )


async def checked_config(brokers: BrokerClient, topic: str, *, compacted: bool) -> dict[str, str]:
    """The topic's settings, if they are safe."""
    response = await brokers.ask(DescribeConfigsRequest([(_TOPIC_RESOURCE, topic, None)]))
    code, _, _, _, entries = response.resources[0]
    check(code, topic, "DescribeConfigs")
    config = {name: value for name, value, *_ in entries}

    def refuse(name: str, wanted: object, harm: str) -> SetupError:
        return SetupError(
            f"topic {topic} has {name}={config[name]}, so {harm}: change it with "
            f"`kafka-configs.sh --alter --topic {topic} --add-config {name}={wanted}`"
        )

    policy = {word.strip() for word in config["cleanup.policy"].split(",")}
    if compacted and policy != {"compact"}:
        raise refuse("cleanup.policy", "compact", "Kafka would not keep exactly the latest state")
    if not compacted and "compact" in policy:
        raise refuse("cleanup.policy", "delete", "Kafka would drop all but the last event of each cell")
    if int(config["max.message.bytes"]) < BATCH_BYTES:
        raise refuse("max.message.bytes", _RECORD_BYTES, "the worker's batches would not fit")
    return config


async def create_topics(brokers: BrokerClient, settings: WorkerSettings, topics: list[str], partitions: int) -> None:
    replicas = _wanted_replicas(brokers, settings)
    common = _ALL_TOPICS | {"min.insync.replicas": "2" if replicas >= 3 else "1"}
    names = settings.topics
    special = {names.nodes: _INPUT_TOPICS, names.tasks: _INPUT_TOPICS, names.state: _STATE_TOPIC}
    configs = {topic: common | special.get(topic, {}) for topic in topics}
    wanted = [(topic, partitions, replicas, (), list(config.items())) for topic, config in configs.items()]
    response = await brokers.ask(CreateTopicsRequest(wanted, REQUEST_TIMEOUT_MS // 2, False))
    for topic, code, message in response.topic_errors:
        kind = errors.for_code(code)
        if not code:
            log.info("created a topic", extra={"topic": topic, "partitions": partitions, "replicas": replicas})
        elif kind.retriable or kind is errors.TopicAuthorizationFailedError:
            check(code, topic, "Create")
        elif kind is not errors.TopicAlreadyExistsError:
            raise SetupError(
                f"can't create topic {topic} with {partitions} partition(s) and replication_factor {replicas}: "
                f"{message} Change those settings, or create the topic yourself"
            )
