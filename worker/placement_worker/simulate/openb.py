"""Reads the CSV files of Alibaba's "openb" GPU cluster trace (cluster-trace-gpu-v2023) as events."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import Any

from placement_worker.events.quantity import format_quantity
from placement_worker.events.values import show
from placement_worker.simulate.table import MISSING, Table, read_table
from placement_worker.simulate.text import FileError

__all__ = ["FileError", "Node", "Task", "read_nodes", "read_tasks"]

_WHOLE = re.compile(r"([0-9]{1,18})(?:\.0{1,2})?")  # pandas writes a column with gaps as 12.0; 12.000 is ambiguous
_SCIENTIFIC = re.compile(r"([0-9])\.([0-9]{1,17})[eE]\+?([0-9]{1,2})")


@dataclass(frozen=True)
class Node:
    name: str
    cpu_milli: int
    memory_mib: int
    gpus: int
    model: str

    def event(self) -> dict[str, Any]:
        resources = _resources(self.cpu_milli, self.memory_mib, self.gpus * 1000)
        labels = {"labels": {"model": self.model}} if self.model else {}
        return {"type": "node.update", "node": self.name, "resources": resources} | labels


@dataclass(frozen=True)
class Task:
    name: str
    cpu_milli: int
    memory_mib: int
    gpu_milli: int  # over all of its devices
    models: tuple[str, ...]  # the GPU models that it accepts; empty for any
    created: int | None  # seconds since the start of the trace
    runtime: int | None  # seconds from being scheduled (or created, if it never was) to being deleted

    def event(self, timed: bool = False) -> dict[str, Any]:
        """With `timed`, it arrives and ends as it did in the trace."""
        resources = _resources(self.cpu_milli, self.memory_mib, self.gpu_milli)
        event: dict[str, Any] = {"type": "task.request", "task": self.name, "resources": resources}
        if self.models:
            event["constraints"] = [{"attribute": "model", "op": "in", "value": list(self.models)}]
        if timed and self.created is not None:
            event["at"] = self.created
        if timed and self.runtime is not None:
            event["runtime"] = self.runtime
        return event


def _resources(cpu_milli: int, memory_mib: int, gpu_milli: int) -> dict[str, Any]:
    gpu = {"gpu": format_quantity("gpu", gpu_milli)} if gpu_milli else {}
    return {"cpu": format_quantity("cpu", cpu_milli), "memory": f"{memory_mib}Mi"} | gpu


@dataclass(frozen=True)
class _Row:
    table: Table
    line: int
    cells: dict[str, str]

    def text(self, column: str) -> str:
        text = self.cells.get(column, "")
        return "" if text.lower() in MISSING else text

    def name(self, column: str) -> str:
        return self.table.check_id(self.line, column, self.cells[column])

    def number(self, column: str) -> int:
        if whole := _WHOLE.fullmatch(self.cells[column]):
            return int(whole[1])
        # A spreadsheet's 1.2000E+04 is exact, but its 1.25E+07 may have been rounded.
        if (parts := _SCIENTIFIC.fullmatch(self.cells[column])) and len(parts[2].rstrip("0")) <= int(parts[3]) <= len(
            parts[2]
        ):
            return int(parts[1] + parts[2][: int(parts[3])])
        problem = f"{column}: expected a whole number in plain digits, got {show(self.cells[column])}"
        raise FileError(self.table.file, self.line, problem)

    def optional_number(self, column: str) -> int | None:
        return self.number(column) if self.text(column) else None


def read_nodes(path: str | Path) -> list[Node]:
    """From a file such as openb_node_list_all_node.csv. Raises FileError."""
    return [
        Node(row.name("sn"), row.number("cpu_milli"), row.number("memory_mib"), row.number("gpu"), row.text("model"))
        for row in _rows(path, ("sn", "cpu_milli", "memory_mib", "gpu"))
    ]


def read_tasks(path: str | Path) -> list[Task]:
    """From a file such as openb_pod_list_default.csv, in the file's order. Raises FileError."""
    return list(map(_task, _rows(path, ("name", "cpu_milli", "memory_mib", "num_gpu", "gpu_milli"))))


def _task(row: _Row) -> Task:
    created, scheduled, deleted = map(row.optional_number, ("creation_time", "scheduled_time", "deletion_time"))
    started = created if scheduled is None else scheduled
    return Task(
        row.name("name"),
        row.number("cpu_milli"),
        row.number("memory_mib"),
        row.number("num_gpu") * row.number("gpu_milli"),
        tuple(sorted({model.strip() for model in row.text("gpu_spec").split("|")} - {""})),
        created,
        None if started is None or deleted is None else max(deleted - started, 0),
    )


def _rows(path: str | Path, required: tuple[str, ...]) -> Iterator[_Row]:
    table = read_table(path, lambda cells: len(set(required) & set(_columns(cells))))
    header = _columns(table.header)
    if len(missing := [column for column in required if column not in header]) == 1:
        raise FileError(table.file, table.line, f"the header has no column {missing[0]}")
    if missing:
        raise FileError(table.file, 1, f"expected a header with the columns {', '.join(required)}")
    if twice := next((column for column in header if column and header.count(column) > 1), None):
        raise FileError(table.file, table.line, f"the column {show(twice)} is there twice")
    for line, cells in table.rows():
        yield _Row(table, line, dict(zip_longest(header, cells, fillvalue="")))


def _columns(cells: list[str]) -> list[str]:
    return [re.sub(r"[\s-]+", "_", cell.lower()) for cell in cells]
