"""A topic's id, which tells it from an earlier topic of the same name. aiokafka's own requests are too old for it."""

from io import BytesIO
from typing import Any

from aiokafka.protocol.api import Request, RequestStruct, Response
from aiokafka.protocol.types import Boolean, CompactArray, CompactString, Int16, Int32, Schema

from placement_worker.kafka.io.broker_client import BrokerClient, Partition, check

_METADATA, _FIRST_WITH_IDS = 3, 10
_NO_ID = bytes(16)
_TEXT, _NUMBERS = CompactString("utf-8"), CompactArray(Int32)


async def topic_id(brokers: BrokerClient, source: Partition) -> str | None:
    """As the partition's leader knows it. None if the broker has no ids, as before Kafka 2.8."""
    try:
        response = await brokers.ask(_IdRequest(source.topic), await brokers.leader(source))
    except NotImplementedError:  # how aiokafka says that the broker lacks this version
        return None
    code, _, found, *_ = response.topics[0]
    check(code, source.topic, "Describe")
    return None if found == _NO_ID else str(found.hex())


class _Uuid:
    @staticmethod
    def encode(value: bytes) -> bytes:
        return value

    @staticmethod
    def decode(data: BytesIO) -> bytes:
        return data.read(len(_NO_ID))


class _Answer(Response):  # type: ignore[misc]
    API_KEY, API_VERSION = _METADATA, _FIRST_WITH_IDS
    _PARTITIONS = CompactArray(
        ("error_code", Int16),
        ("partition", Int32),
        ("leader", Int32),
        ("leader_epoch", Int32),
        ("replicas", _NUMBERS),
        ("isr", _NUMBERS),
        ("offline_replicas", _NUMBERS),
        tagged_fields=(),
    )
    SCHEMA = Schema(
        ("throttle_time_ms", Int32),
        (
            "brokers",
            CompactArray(("id", Int32), ("host", _TEXT), ("port", Int32), ("rack", _TEXT), tagged_fields=()),
        ),
        ("cluster_id", _TEXT),
        ("controller_id", Int32),
        (
            "topics",
            CompactArray(
                ("error_code", Int16),
                ("name", _TEXT),
                ("id", _Uuid),
                ("is_internal", Boolean),
                ("partitions", _PARTITIONS),
                ("authorized_operations", Int32),
                tagged_fields=(),
            ),
        ),
        ("authorized_operations", Int32),
        tagged_fields=(),
    )


class _Question(RequestStruct):  # type: ignore[misc]
    API_KEY, API_VERSION = _METADATA, _FIRST_WITH_IDS
    RESPONSE_TYPE = _Answer
    SCHEMA = Schema(
        ("topics", CompactArray(("id", _Uuid), ("name", _TEXT), tagged_fields=())),
        ("allow_auto_topic_creation", Boolean),
        ("include_cluster_authorized_operations", Boolean),
        ("include_topic_authorized_operations", Boolean),
        tagged_fields=(),
    )


class _IdRequest(Request[_Question]):  # type: ignore[misc]
    API_KEY = _METADATA

    def __init__(self, topic: str) -> None:
        self._topic = topic

    def build(self, request_struct_class: Any) -> Any:
        return request_struct_class([(_NO_ID, self._topic)], False, False, False)
