"""What the bridge knows of each pod and node. It is rebuilt from Kubernetes and the cell at every start."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Generic, TypeAlias, TypeVar

from placement_worker.cluster.selectors import Identity, Postings
from placement_worker.events.model import NodeUpdate, TaskRequest
from placement_worker.kubernetes.objects import Pod

T = TypeVar("T", bound=Hashable)
GangKey: TypeAlias = tuple[str | None, str]

_FREE_SETBACKS = 2
_FIRST_PAUSE_SECONDS = 0.5
_LONGEST_PAUSE_SECONDS = 30


class Stage(Enum):
    ABSENT = auto()  # the cell holds nothing for it
    WAITING = auto()
    ASSIGNED = auto()
    BINDING = auto()  # from the call until the watch shows the result
    PLACED = auto()


class Chore(Enum):
    """A write to Kubernetes other than a binding."""

    DELETE = auto()
    EVICT = auto()
    MARK = auto()  # as unschedulable, or as nominated
    ANNOUNCE = auto()  # its binding, in an event


@dataclass(eq=False, slots=True)
class Record:
    task: str
    pod: Pod
    attempt: int  # the live one, or the next if it is absent
    stage: Stage = Stage.ABSENT
    node: str = ""  # of the live attempt
    is_gone: bool = False

    wanted: TaskRequest | None = None  # the pod as it is now
    sent: TaskRequest | None = None  # as the cell has it
    sent_at: int = 0  # by `Books.tick`
    echoes: int = 0  # adoptions and new labels that no decision has confirmed yet

    has_ended: bool = False  # the live attempt is over, and must be released
    is_recalled: bool = False  # its assignment no longer holds
    splits_gang: bool = False  # it lost its assignment while its gang was being bound
    setbacks: int = 0
    not_before: float = 0

    refusal: str = ""  # why it waits, for its owner
    doom: str = ""  # why it is to be deleted
    doomed_at: float = 0
    overstays: bool = False  # it was doomed, and is long overdue
    evict_until: float = 0

    @property
    def identity(self) -> Identity:
        return (None, ()) if self.wanted is None else (self.wanted.job, self.wanted.spec.labels)

    @property
    def gang(self) -> GangKey | None:
        return None if self.sent is None or self.sent.gang is None else (self.sent.job, self.sent.gang.name)

    @property
    def place(self) -> str:
        return self.pod.spec.node_name or self.node

    def set_back(self, now: float, at_once: bool = False) -> None:
        """The first tries after a failure are free, unless `at_once`. Later ones wait longer and longer."""
        self.setbacks = max(self.setbacks, _FREE_SETBACKS if at_once else 0) + 1
        if self.setbacks > _FREE_SETBACKS:
            self.not_before = now + pause(self.setbacks - _FREE_SETBACKS)


@dataclass(slots=True)
class KnownNode:
    update: NodeUpdate
    sent_at: int


class Agenda(Generic[T]):
    """Things to do, each at most once, now or later."""

    def __init__(self) -> None:
        self._now: dict[T, None] = {}
        self._turn: list[T] = []  # reversed; popping a dict's first key over and over takes quadratic time
        self._later: dict[T, float] = {}

    def __bool__(self) -> bool:
        return bool(self._now)

    def add(self, item: T) -> None:
        self._now[item] = None

    def add_all(self, items: Iterable[T]) -> None:
        self._now.update(dict.fromkeys(items))

    def add_first(self, item: T) -> None:
        if item not in self._now:
            self._now[item] = None
            self._turn.append(item)

    def add_at(self, item: T, time: float) -> None:
        self._later[item] = time

    def advance(self, now: float) -> None:
        for item in [item for item, time in self._later.items() if time <= now]:
            del self._later[item]
            self.add(item)

    def pop(self) -> T:
        if not self._turn:
            self._turn = list(reversed(self._now))
        item = self._turn.pop()
        del self._now[item]
        return item


class Books:
    def __init__(self) -> None:
        self.records: dict[str, Record] = {}
        self.nodes: dict[str, KnownNode] = {}  # as the cell has them
        self.occupants: dict[str, dict[Record, None]] = {}  # by node: the pods that are bound, or being bound
        self.gangs: Postings[Record] = Postings()
        self.doomed: dict[Record, None] = {}
        self.tick = 0  # counts batches of events

        # Pods that the engine may not have known of when it made a decision.
        self.unconfirmed: dict[Record, None] = {}
        self.confirmed: dict[Record, int] = {}  # to the `seq` that confirmed it, in that order

        self.changed: Agenda[Record] = Agenda()
        self.chores: Agenda[tuple[Chore, Record]] = Agenda()  # that free room
        self.reports: Agenda[tuple[Chore, Record]] = Agenda()  # that only inform

    def occupy(self, record: Record, node: str) -> None:
        self.occupants.setdefault(node, {})[record] = None

    def vacate(self, record: Record, node: str) -> None:
        if (occupants := self.occupants.get(node)) is not None:
            occupants.pop(record, None)
            if not occupants:
                del self.occupants[node]

    def expect_echo(self, record: Record) -> None:
        record.echoes += 1
        self.unconfirmed[record] = None

    def hear_echo(self, record: Record, seq: int) -> None:
        record.echoes = max(0, record.echoes - 1)
        self.confirmed.pop(record, None)
        self.confirmed[record] = seq
        if not record.echoes:
            self.unconfirmed.pop(record, None)

    def refuse(self, record: Record, message: str) -> None:
        record.refusal = message
        self.reports.add((Chore.MARK, record))

    def condemn(self, record: Record, why: str, now: float) -> None:
        """It is deleted once it is seen to be bound."""
        if not record.doom:
            record.doom, record.doomed_at = why, now
            self.doomed[record] = None
            self.changed.add(record)

    def reprieve(self, record: Record) -> None:
        record.doom = ""
        self.doomed.pop(record, None)


def pause(failures: int) -> float:
    return float(min(_FIRST_PAUSE_SECONDS * 2 ** min(failures - 1, 16), _LONGEST_PAUSE_SECONDS))
