"""Output for people and for scripts. Ids, labels and messages are users' text: they never reach a terminal as codes."""

import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

import msgspec

from placement_worker.events.decisions import (
    AnyDecision,
    NodeStatus,
    TaskAdopted,
    TaskAssigned,
    TaskEvicted,
    TaskFailed,
    TaskMove,
    TaskReleased,
    TaskUpdated,
    TaskWaiting,
)
from placement_worker.events.model import DEFAULT_QUEUE, UNIT, TaskRef

if TYPE_CHECKING:
    from placement_worker.engine.query.facts import Use

_C1_CONTROL = re.compile(rb"\xc2([\x80-\x9f])")  # JSON allows these unescaped, and some terminals obey them
_HEALTH = {
    "silent": "is silent: its lease has lapsed, so it takes nothing new",
    "lost": "is lost: it stayed silent past the grace, so it counts as down",
    "alive": "is alive again",
    "drained": "is drained: no task is placed or stopping there",
}


def printable(text: str) -> str:
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def say(line: str = "", bold: bool = False) -> None:
    line = printable(line).encode(sys.stdout.encoding, "backslashreplace").decode(sys.stdout.encoding)
    print(f"\x1b[1m{line}\x1b[0m" if bold and sys.stdout.isatty() else line)


def json_line(value: object) -> bytes:
    return _C1_CONTROL.sub(lambda match: b"\\u%04x" % match[1][0], msgspec.json.encode(value)) + b"\n"


def say_json(values: Iterable[object]) -> None:
    sys.stdout.buffer.writelines(map(json_line, values))


def say_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """One line a row and nothing cut off, so that ids can be copied and `grep` works. Numbers align to the right."""
    from rich.cells import cell_len

    given = list(rows)
    is_number = [bool(given) and all(isinstance(row[index], int) for row in given) for index in range(len(header))]
    lines = [[name.upper() for name in header], *([_cell(value) for value in row] for row in given)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = []
        for text, width, to_the_right in zip(line, widths, is_number, strict=True):
            padding = " " * (width - cell_len(text))
            cells.append(padding + text if to_the_right else text + padding)
        say("  ".join(cells).rstrip(), bold=line is lines[0])


def _cell(value: object) -> str:
    return "-" if value is None or value == "" else printable(str(value))


def amount(resource: str, value: float) -> str:
    from placement_worker.simulate.figures import rough_amount

    return rough_amount(resource, round(value * UNIT))


def amounts_in_words(resources: Mapping[str, float]) -> str:
    return ",".join(f"{name}={amount(name, value)}" for name, value in resources.items())


def used(resource: str, use: "Use | None") -> str | None:
    return None if use is None else f"{amount(resource, use.used)}/{amount(resource, use.capacity)}"


def to_the_second(time: str) -> str:
    return f"{time[:19]}Z"


def attempt_name(task: str, attempt: int) -> str:
    return f"{task} (attempt {attempt})" if attempt else task


def place(node: str, gpus: Sequence[int] = (), ports: Sequence[int] = (), after: Sequence[TaskRef] = ()) -> str:
    parts = {"GPUs": gpus, "ports": ports, "after": [attempt_name(ref.task, ref.attempt) for ref in after]}
    return ", ".join([node, *(f"{name} {' '.join(map(str, items))}" for name, items in parts.items() if items)])


def labels_in_words(labels: Mapping[str, object] | None) -> str:
    return ",".join(f"{key}={value}" for key, value in (labels or {}).items())


def health_in_words(node: str, health: str) -> str:
    return f"node {node} {_HEALTH.get(health, f'is {health}')}"


def _changes(update: TaskUpdated) -> str:
    """The decision has the new value of only these two fields."""
    now = {"queue": update.queue or DEFAULT_QUEUE, "resources": labels_in_words(update.resources) or "none"}
    return ", ".join(f"{field} (now {now[field]})" if field in now else field for field in update.fields)


def in_words(decision: AnyDecision) -> str:
    """Such as "web-1 assigned to n1, ports 31000"."""
    if isinstance(decision, NodeStatus):
        return health_in_words(decision.node, decision.status)
    name = attempt_name(decision.task, decision.attempt)
    match decision:
        case TaskAssigned():
            return f"{name} assigned to {place(decision.node, decision.gpus, decision.ports, decision.after)}"
        case TaskAdopted():
            return f"{name} adopted on {place(decision.node, decision.gpus)}"
        case TaskWaiting():
            return f"{name} waits. {decision.message}"
        case TaskUpdated():
            return f"{name} updated: {_changes(decision)}"
        case TaskMove():
            return f"{name} should move from {decision.from_node} to {decision.to}: {decision.reason}"
        case TaskFailed():
            return f"{name} failed: {decision.reason}. {decision.message}"
        case TaskEvicted():
            by = "" if decision.by is None else f" by {attempt_name(decision.by.task, decision.by.attempt)}"
            why = "" if decision.message is None else f". {decision.message}"
            if decision.handover == "start_first":
                why += ". Stop it once the new task is healthy"
            return f"{name} evicted from {decision.node}: {decision.reason}{by}{why}"
    assert isinstance(decision, TaskReleased)
    return f"{name} released from {decision.node}: {decision.outcome}"
