"""The placement half of a cluster scheduler.

This package exports the embedded engine and the types that it returns; `placement_worker.client` talks to workers
over Kafka. Every other module is private. Names are imported on first use, so that the command line starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from placement_worker.embedded import EmbeddedEngine, Snapshot
    from placement_worker.engine.query.facts import Blocker, CellInfo, NodeInfo, QueueInfo, Step, TaskInfo, Use, Why
    from placement_worker.events.decisions import (
        AnyDecision,
        Closest,
        Decision,
        EventRejected,
        Explanation,
        NodeStatus,
        QueueAmounts,
        TaskAdopted,
        TaskAssigned,
        TaskEvicted,
        TaskFailed,
        TaskMove,
        TaskReleased,
        TaskUpdated,
        TaskWaiting,
    )
    from placement_worker.events.model import TaskRef
    from placement_worker.planning.result import Blocked, Move, PlanResult
else:

    def __getattr__(name: str) -> object:
        if name in __all__:
            for home in ("events.decisions", "planning.result", "engine.query.facts", "embedded"):
                if found := getattr(import_module(f"{__name__}.{home}"), name, None):
                    return found
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


__all__ = [
    "AnyDecision",
    "Blocked",
    "Blocker",
    "CellInfo",
    "Closest",
    "Decision",
    "EmbeddedEngine",
    "EventRejected",
    "Explanation",
    "Move",
    "NodeInfo",
    "NodeStatus",
    "PlanResult",
    "QueueAmounts",
    "QueueInfo",
    "Snapshot",
    "Step",
    "TaskAdopted",
    "TaskAssigned",
    "TaskEvicted",
    "TaskFailed",
    "TaskInfo",
    "TaskMove",
    "TaskRef",
    "TaskReleased",
    "TaskUpdated",
    "TaskWaiting",
    "Use",
    "Why",
]
