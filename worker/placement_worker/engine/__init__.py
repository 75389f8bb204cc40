"""The pure core: the queue, rounds, gangs, preemption, reservations, and the records that restore them."""

from placement_worker.engine.context import Budget, Config, Hold, Limits, Output
from placement_worker.engine.driver import Driver
from placement_worker.engine.engine import Engine
from placement_worker.engine.replica import Replica
from placement_worker.engine.store.records import FIRST_FORMAT, FORMAT_VERSION, NewerFormatError, StateError

__all__ = [
    "FIRST_FORMAT",
    "FORMAT_VERSION",
    "Budget",
    "Config",
    "Driver",
    "Engine",
    "Hold",
    "Limits",
    "NewerFormatError",
    "Output",
    "Replica",
    "StateError",
]
