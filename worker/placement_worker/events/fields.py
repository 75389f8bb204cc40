"""The types of fields in input events. Each gives a field's checks and its JSON Schema."""

from functools import partial
from typing import Annotated, Any, TypeAlias

from msgspec import Meta

from placement_worker.events import limits, values
from placement_worker.events.model import SECOND
from placement_worker.events.quantity import QUANTITY_PATTERN, parse_amounts
from placement_worker.events.queues import named_queue, parse_limit, queue_name, queue_weight
from placement_worker.events.reader import ReadBy
from placement_worker.events.times import (
    DURATION_PATTERN,
    parse_duration,
    parse_lease,
    parse_retry_interval,
    parse_time,
)


def _as_given(value: object) -> object:
    return value


Name: TypeAlias = Annotated[str, Meta(min_length=1, max_length=limits.MAX_NAME_CHARS), ReadBy(values.name)]
Text: TypeAlias = Annotated[str, Meta(max_length=limits.MAX_NAME_CHARS), ReadBy(values.text)]
Attribute: TypeAlias = Annotated[str, Meta(min_length=1), ReadBy(values.attribute, values.attribute_name)]
LabelValue: TypeAlias = Annotated[
    Annotated[str, Meta(max_length=limits.MAX_LABEL_VALUE_CHARS)] | int | bool, ReadBy(values.label_value)
]
Integer: TypeAlias = Annotated[int, Meta(ge=-limits.MAX_INTEGER, le=limits.MAX_INTEGER), ReadBy(values.integer)]
Count: TypeAlias = Annotated[int, Meta(ge=0, le=limits.MAX_INTEGER), ReadBy(values.count)]
Positive: TypeAlias = Annotated[int, Meta(ge=1, le=limits.MAX_INTEGER), ReadBy(partial(values.count, least=1))]
Quantity: TypeAlias = Annotated[float, Meta(ge=0)] | Annotated[str, Meta(pattern=f"^{QUANTITY_PATTERN}$")]
Resources: TypeAlias = Annotated[
    dict[Name, Quantity], Meta(max_length=limits.MAX_RESOURCE_NAMES), ReadBy(parse_amounts)
]
Limit: TypeAlias = Annotated[dict[Name, Quantity], Meta(max_length=limits.MAX_RESOURCE_NAMES), ReadBy(parse_limit)]
QueueName: TypeAlias = Annotated[str, Meta(min_length=1, max_length=limits.MAX_NAME_CHARS), ReadBy(named_queue)]
NewQueueName: TypeAlias = Annotated[str, Meta(min_length=1, max_length=limits.MAX_NAME_CHARS), ReadBy(queue_name)]
QueueWeight: TypeAlias = Annotated[float, Meta(ge=limits.MIN_QUEUE_WEIGHT), ReadBy(queue_weight)]
_Duration: TypeAlias = (
    Annotated[float, Meta(ge=0, le=limits.MAX_DURATION // SECOND)]
    | Annotated[str, Meta(pattern=f"^(?:{DURATION_PATTERN})$")]
)
Duration: TypeAlias = Annotated[_Duration, ReadBy(parse_duration)]
RetryInterval: TypeAlias = Annotated[_Duration, ReadBy(parse_retry_interval)]
Lease: TypeAlias = Annotated[_Duration, ReadBy(parse_lease)]
Time: TypeAlias = Annotated[str, Meta(extra_json_schema={"format": "date-time"}), ReadBy(parse_time)]
Port: TypeAlias = Annotated[int, Meta(ge=1, le=limits.MAX_PORT), ReadBy(values.port)]
Ports: TypeAlias = Annotated[list[Port], Meta(max_length=limits.MAX_TASK_PORTS)]
PortRange: TypeAlias = Annotated[Port | str, ReadBy(values.port_range)]
PortCount: TypeAlias = Annotated[
    int, Meta(ge=0, le=limits.MAX_TASK_PORTS), ReadBy(partial(values.count, limit=limits.MAX_TASK_PORTS))
]
Device: TypeAlias = Annotated[
    int, Meta(ge=0, lt=limits.MAX_GPUS), ReadBy(partial(values.integer, least=0, most=limits.MAX_GPUS - 1))
]
GangSize: TypeAlias = Annotated[
    int, Meta(ge=1, le=limits.MAX_GANG_SIZE), ReadBy(partial(values.count, least=1, limit=limits.MAX_GANG_SIZE))
]
AffinityWeight: TypeAlias = Annotated[
    int,
    Meta(ge=-limits.MAX_AFFINITY_WEIGHT, le=limits.MAX_AFFINITY_WEIGHT),
    ReadBy(partial(values.integer, least=-limits.MAX_AFFINITY_WEIGHT, most=limits.MAX_AFFINITY_WEIGHT)),
]
Weight: TypeAlias = Annotated[float, Meta(ge=0), ReadBy(values.weight)]
Operand: TypeAlias = Annotated[str | float | bool | list[LabelValue], ReadBy(_as_given)]  # its `op` decides
Metadata: TypeAlias = Annotated[dict[str, Any], ReadBy(_as_given)]  # read from the bytes, to keep numbers exact
