"""The pure core: the queue, rounds, gangs, preemption, reservations, and the changelog that restores them."""

from placement_worker.engine.context import Hold, Output
from placement_worker.engine.engine import Engine
from placement_worker.engine.records import FORMAT_VERSION, StateError
from placement_worker.engine.restore import Restorer

__all__ = ["FORMAT_VERSION", "Engine", "Hold", "Output", "Restorer", "StateError"]
