"""Turns a CSV inventory of nodes, or list of tasks, into events."""

from collections import Counter
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any

from placement_worker.events.limits import MAX_DURATION, MAX_WAITING_TASKS
from placement_worker.events.model import DEFAULT_CELL, GPU, SECOND, UNIT
from placement_worker.events.quantity import format_quantity, parse_quantity
from placement_worker.events.rejection import Rejection
from placement_worker.events.values import BadValue, show
from placement_worker.importers.batches import Batch
from placement_worker.importers.csv_columns import Column, Options, map_columns
from placement_worker.importers.csv_headers import JOB_IDS, Kind, key
from placement_worker.importers.csv_values import Cells, plain
from placement_worker.simulate.table import Table, read_table
from placement_worker.simulate.text import FileError

_MAX_EVENTS = 10_000_000
# Where a column's value is in an event, unless that is under its own name.
_PATHS = {"gang_size": "gang.size", "gang": "gang.name", "max_per_node": "distinct", "end": "runtime"}


@dataclass(frozen=True)
class Imported:
    kind: Kind
    columns: list[Column]
    batches: list[Batch]


def import_csv(path: str | Path, options: Options) -> Imported:
    """Raises FileError for the first fault."""
    table = read_table(path, options.rate)
    rows = list(table.rows())
    cells = [row + [""] * (len(table.header) - len(row)) for _, row in rows]
    kind, columns = map_columns(table, cells, options)
    if not rows:
        raise FileError(table.file, table.line, "there are no rows below the header")
    builder = _Builder(table, kind, columns, options)
    batches = [builder.batch(line, row) for line, row in rows]
    _start_the_clock(batches)
    _size_gangs(batches)
    builder.check([line for line, _ in rows], batches)
    return Imported(kind, columns, batches)


class _Builder:
    def __init__(self, table: Table, kind: Kind, columns: list[Column], options: Options) -> None:
        self._table, self._kind, self._options = table, kind, options
        self._id = next(column for column in columns if column.role == "id")
        # By name, so that the order of the columns changes nothing.
        self._columns = sorted((each for each in columns if each is not self._id), key=lambda each: each.name)
        self._cells = Cells(table.delimiter, options.decimal)
        self._fields = {column.name for column in columns if column.role == "field"}
        self._id_is_job = key(self._id.name) in JOB_IDS
        self._events = 0
        if kind == "node" and not any(each.role == "resource" for each in columns) and not options.defaults:
            cause = "no column is a resource, such as cpu or memory; give --rename COLUMN=cpu or --resource COLUMN"
            raise FileError(table.file, table.line, cause)

    def batch(self, line: int, row: list[str]) -> Batch:
        table = self._table
        if len(row) < len(table.header):
            cause = f"the row ends before the column {show(table.header[len(row)])}"
            raise FileError(table.file, line, f"{cause}: it has {len(row)} of {len(table.header)} values")
        name = table.check_id(line, f"column {show(self._id.header)}: the id", row[self._id.index])
        event: dict[str, Any] = {"type": "node.update" if self._kind == "node" else "task.request", self._kind: name}
        parts: dict[str, Any] = {"resources": {}, "labels": {}, "constraints": []}
        for column in self._columns:
            try:
                if (value := self._cells.value(column, row[column.index])) is not None:
                    _put(column, value, event, parts)
            except BadValue as error:
                raise self._fault(line, column, str(error)) from None
        if self._kind == "node" and not parts["resources"] and "resources" not in self._options.defaults:
            raise FileError(
                table.file, line, f"the node {show(name)} has no resources; give it some, or remove the row"
            )
        if self._columns and len(event) == 2 and not any(parts.values()) and " " in name:
            raise FileError(table.file, line, "this looks like a note; remove it, or start it with #")
        event |= {field: part for field, part in parts.items() if part}
        count = event.pop("count", None)
        if count is not None and not 0 <= count <= MAX_WAITING_TASKS:
            raise self._fault(line, self._field("count"), f"expected 0 to {MAX_WAITING_TASKS:,}, got {count}")
        self._events += 1 if count is None else count
        if self._events > _MAX_EVENTS:
            raise FileError(table.file, line, f"the file makes more than the limit of {_MAX_EVENTS:,} events")
        if self._kind == "task":
            self._finish_task(line, event, count is not None)
        event |= {field: value for field, value in self._options.defaults.items() if field not in event}
        if self._options.cell is not None:
            event["cell"] = self._options.cell
        return Batch(event, None if count is None else range(count))

    def _finish_task(self, line: int, event: dict[str, Any], is_counted: bool) -> None:
        """Turns the columns that events have no field for into those that they have."""
        if "node" in event:
            event["type"] = "task.adopt"
        if self._id_is_job or is_counted:
            event.setdefault("job", event["task"])
        if (limit := event.pop("max_per_node", -1)) != -1:
            event["distinct"] = [{"by": "node", "limit": limit}]
        size = event.pop("gang_size", None)
        if "gang" in event or size is not None or self._options.gang:
            event["gang"] = {"name": event.get("gang", event.get("job", event["task"])), "size": size}
        start, end = event.pop("start", None), event.pop("end", None)
        if "at" not in self._fields and start is not None:
            event["at"] = start
        if end is not None and "runtime" not in event:
            event["runtime"] = end - (event.get("at", 0) if start is None else start)
            if event["runtime"] < 0:
                raise self._fault(line, self._field("end"), "the task ends before it starts")
        for field in ("timeout", "runtime", "max_runtime"):
            if field in event:
                event[field] = plain(event[field])

    def check(self, lines: list[int], batches: list[Batch]) -> None:
        first: dict[object, int] = {}
        for line, batch in zip(lines, batches, strict=True):
            try:
                batch.check()
            except Rejection as rejection:
                raise self._rejected(line, rejection.message) from None
            scope = str(batch.event.get("cell", DEFAULT_CELL)), str(batch.event.get("attempt", 0))
            for event in batch:
                if (earlier := first.setdefault((scope, event[self._kind]), line)) != line:
                    cause = f"{show(event[self._kind])} is also on line {earlier}, and ids must differ"
                    raise self._fault(line, self._id, cause)

    def _rejected(self, line: int, message: str) -> FileError:
        path, _, cause = message.partition(": ")
        for column in (self._id, *self._columns):
            own = {"id": self._kind, "resource": f"resources.{column.name}", "label": f"labels.{column.name}"}
            if own.get(column.role, _PATHS.get(column.name, column.name)) in (path, path.partition("[")[0]):
                return self._fault(line, column, cause)
        return FileError(self._table.file, line, message)

    def _field(self, name: str) -> Column:
        return next(column for column in self._columns if (column.role, column.name) == ("field", name))

    def _fault(self, line: int, column: Column, cause: str) -> FileError:
        if column.role in ("resource", "field") and cause.startswith("expected"):
            cause += f"; to keep the column as text, give --label {column.flag_name}"
        return FileError(self._table.file, line, f"column {show(column.header)}: {cause}")


def _put(column: Column, value: Any, event: dict[str, Any], parts: dict[str, Any]) -> None:
    if column.role == "resource":
        if column.name == GPU and GPU in parts["resources"]:  # a number of devices, and the share of each
            value = format_quantity(GPU, parse_quantity(value) * parse_quantity(parts["resources"][GPU]) // UNIT)
        parts["resources"][column.name] = value
    elif column.role == "label":
        parts["labels"][column.name] = value
    elif column.role == "require":
        parts["constraints"].append({"attribute": column.name, "op": "in", "value": value})
    elif column.name == "labels":
        parts["labels"] |= value
    else:
        event[column.name] = plain(value) if column.name == "lease" else value


def _start_the_clock(batches: list[Batch]) -> None:
    """Dates and Unix times count from the earliest. A row with no time comes at 0, not with the row before it."""
    times = [at for batch in batches if isinstance(at := batch.event.get("at"), Decimal)]
    if times:
        origin = min(times) if min(times) * SECOND > MAX_DURATION else 0
        for batch in batches:
            at = batch.event.setdefault("at", 0)
            if isinstance(at, Decimal):
                batch.event["at"] = plain(at - origin)


def _size_gangs(batches: list[Batch]) -> None:
    """A gang with no size is as large as its rows make it."""
    members: Counter[str] = Counter()
    gangs = []
    for batch in batches:
        if isinstance(gang := batch.event.get("gang"), dict):
            identity = repr((batch.event.get("cell"), batch.event.get("job"), gang["name"]))
            members[identity] += len(batch)
            gangs.append((identity, gang))
    for identity, gang in gangs:
        if gang["size"] is None:
            gang["size"] = members[identity] or 1
