"""What the cells of one engine share during a call: the time, the hold, and the output so far."""

from enum import IntEnum

from msgspec import Struct

from placement_worker.events.decisions import Decision
from placement_worker.events.times import format_time


class Hold(IntEnum):
    """What must wait because input is known to be behind."""

    NONE = 0
    EXPIRY = 1  # no task fails on max_rounds, and nothing is forgotten
    ROUNDS = 2  # that, and no round starts


class Output(Struct):
    decisions: list[Decision] = []
    traces: dict[int, tuple[str, int]] = {}  # by index into `decisions`: the task's trace and arrival time
    waits: list[int] = []  # of the assigned tasks that had to wait
    changes: list[tuple[bytes, bytes | None]] = []  # for the state topic


class Context:
    __slots__ = ("hold", "now", "output", "stores", "time", "weight")

    def __init__(self, stores: bool) -> None:
        self.stores = stores  # whether there is a changelog
        self.hold = Hold.NONE
        self.output = Output()
        self.weight = 0  # of the output, in units of at most about a kibibyte
        self.set_time(0)

    def set_time(self, now: int) -> None:
        self.now = now
        self.time = format_time(now)
