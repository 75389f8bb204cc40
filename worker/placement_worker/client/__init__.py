"""A typed asyncio client for the workers. The types of decisions are in `placement_worker`."""

from placement_worker.client.client import Client
from placement_worker.client.errors import DecisionsLostError, RejectedError
from placement_worker.client.stream import DecisionStream, Delivery
from placement_worker.client.tickets import Answer
from placement_worker.kafka.errors import SetupError, UnavailableError
from placement_worker.kafka.settings import Connection
from placement_worker.wire.types import (
    Affinity,
    Constraint,
    Distinct,
    Gang,
    MoveRequest,
    Neighbors,
    NodeRemove,
    NodeUpdate,
    PolicyUpdate,
    Queue,
    Reference,
    Role,
    Shares,
    Skew,
    TaintPattern,
    TaskAdopt,
    TaskRelease,
    TaskRequest,
    TaskUpdate,
)

__all__ = [
    "Affinity",
    "Answer",
    "Client",
    "Connection",
    "Constraint",
    "DecisionStream",
    "DecisionsLostError",
    "Delivery",
    "Distinct",
    "Gang",
    "MoveRequest",
    "Neighbors",
    "NodeRemove",
    "NodeUpdate",
    "PolicyUpdate",
    "Queue",
    "Reference",
    "RejectedError",
    "Role",
    "SetupError",
    "Shares",
    "Skew",
    "TaintPattern",
    "TaskAdopt",
    "TaskRelease",
    "TaskRequest",
    "TaskUpdate",
    "UnavailableError",
]
