"""What a running worker tells, and shows, to those who watch it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol, TypeAlias, TypeVar

from placement_worker.engine import Engine, Output
from placement_worker.events.decisions import EventRejected

T = TypeVar("T")
PartitionState: TypeAlias = Literal["restoring", "catching_up", "serving", "halted"]


@dataclass(slots=True)
class RoundReport:
    """One round of one partition, which is one transaction. Times are nanoseconds since 1970."""

    partition: int
    started_ns: int
    applied_ns: int = 0
    decided_ns: int = 0
    commit_ns: int = 0  # when the commit began
    committed_ns: int = 0
    records: int = 0  # of input, those forwarded and rejected included
    forwarded: int = 0
    rejections: list[EventRejected] = field(default_factory=list)
    input_bytes: int = 0
    waiting: int = 0
    lag: int = 0  # offsets of input still to read
    output: Output = field(init=False)
    answered_traces: dict[int, str] = field(default_factory=dict)  # by decision: the trace that its request came with


class Observer:
    """Called on the event loop, so it must be quick and must not raise. This one ignores everything."""

    def decided(self, report: RoundReport) -> None:
        """A round is about to be sealed. Entries of `report.output.traces` become its decisions' headers."""

    def committed(self, report: RoundReport) -> None:
        """The round is durable. A decided round that is dropped never gets here."""

    def restored(self, partition: int, records: int, seconds: float) -> None:
        """The partition was taken, and its state read."""

    def dropped(self, partition: int, cause: str) -> None:
        """A failure cost the partition its memory, and a restore follows."""

    def released(self, partition: int) -> None:
        """The partition went to another worker."""


class PartitionStatus(NamedTuple):
    partition: int
    state: PartitionState
    lag: int
    problem: str | None
    suspended_cells: list[str]
    troubles: Mapping[str, str] = {}  # by kind: the cause


class StandbyStatus(NamedTuple):
    partition: int
    caught_up: bool
    problem: str | None


class NotServingError(Exception):
    """This worker doesn't hold the partition's committed state now."""


class ListenError(Exception):
    """The HTTP server can't have the address that it was given. The message says what to change."""


class WorkerView(Protocol):
    @property
    def ready(self) -> bool:
        """In the group, and serving every partition that it was given."""

    @property
    def problem(self) -> str | None:
        """Why it is not ready, in words. None exactly when it is ready."""

    @property
    def kafka_reachable(self) -> bool:
        """A broker has answered lately."""

    def partitions(self) -> list[PartitionStatus]: ...

    def standbys(self) -> list[StandbyStatus]: ...

    def shard_of(self, cell: str) -> int | None:
        """None until Kafka has been reached."""

    def advertise(self, url: str) -> None:
        """Where this worker's HTTP server can be reached. The other workers learn it through the group."""

    def owners(self) -> Mapping[int, str]:
        """For each partition, the address that its owner advertises, if it does."""

    async def read(self, partition: int, look: Callable[[Engine], T]) -> T:
        """Call `look` when the engine equals the committed state. It must be quick, and change and keep nothing."""
