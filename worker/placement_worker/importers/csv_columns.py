"""Decides what a CSV file lists, and what each of its columns becomes."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePath
from shlex import quote
from typing import Literal

from placement_worker.events.limits import MAX_LABELS, MAX_RESOURCE_NAMES
from placement_worker.events.values import LABEL_PREFIX, show
from placement_worker.importers import csv_headers as headers
from placement_worker.importers.csv_headers import Kind, key
from placement_worker.simulate.table import MISSING, Table
from placement_worker.simulate.text import FileError

_MAX_COLUMNS = 2 * (MAX_LABELS + MAX_RESOURCE_NAMES)
_DAY_NUMBER = re.compile(r"4[0-9]{4}(?:[.,][0-9]+)?")  # the years 2009 to 2036, as a spreadsheet counts them
_NAMED_FOR_TASKS = re.compile(r"(?<![a-z])(?:task|job|pod)s?(?![a-z])", re.IGNORECASE)


@dataclass(frozen=True)
class Options:
    """The flags. Each names a column by its header or by its new name."""

    kind: Kind | None = None
    rename: Mapping[str, str] = field(default_factory=dict)
    unit: Mapping[str, str] = field(default_factory=dict)
    drop: Sequence[str] = ()
    resource: Sequence[str] = ()
    label: Sequence[str] = ()
    require: Sequence[str] = ()
    gang: bool = False
    decimal: Literal["point", "comma"] | None = None
    defaults: Mapping[str, object] = field(default_factory=dict)
    cell: str | None = None

    def flags(self) -> dict[str, list[str]]:
        names = ("rename", "unit", "drop", "resource", "label", "require")
        return {name: list(getattr(self, name)) for name in names}

    def rate(self, cells: list[str]) -> int:
        """How many of these cells are names of columns."""
        named = {key(name) for names in self.flags().values() for name in names}
        return len({cell for cell in cells[:_MAX_COLUMNS] if key(cell) in named or headers.is_known(cell)})


@dataclass
class Column:
    index: int
    header: str
    name: str  # of the resource, field, label or attribute
    role: Literal["id", "resource", "field", "label", "require"] = "label"
    form: str = "text"
    unit: str | None = None

    @property
    def flag_name(self) -> str:
        """The header as it is typed in a shell."""
        return quote(self.header)


def map_columns(table: Table, rows: Sequence[list[str]], options: Options) -> tuple[Kind, list[Column]]:
    """Raises FileError."""

    def fault(cause: str) -> FileError:
        return FileError(table.file, table.line, cause)

    if len(table.header) > _MAX_COLUMNS:
        raise fault(f"{len(table.header):,} columns is past the limit of {_MAX_COLUMNS:,}")
    new_names = {key(old): new for old, new in options.rename.items()}
    columns = [
        Column(index, header, new_names.get(key(header), headers.label_key(header)))
        for index, header in enumerate(table.header)
    ]
    flagged: dict[str, dict[int, str]] = {}
    for flag, names in options.flags().items():
        flagged[flag] = {}
        for name in names:
            found = [each for each in columns if key(each.header) == key(name)]
            if not (found := found or [each for each in columns if key(each.name) == key(name)]):
                raise fault(f"--{flag}: there is no column {show(name)}; the header has {_listed(table.header)}")
            flagged[flag] |= {each.index: name for each in found}
    for column in columns[1:]:  # pandas gives its row numbers a first column with no name
        if not column.header and any(row[column.index] for row in rows):
            raise fault(f"column {column.index + 1} has values, but no name")
    columns = [each for each in columns if each.header and each.index not in flagged["drop"]]

    forced = {index for flag in ("resource", "label", "require") for index in flagged[flag]}
    free = [each for each in columns if each.index not in forced and not each.name.startswith(LABEL_PREFIX)]
    kind = options.kind or _kind(table, [each.name for each in free], options)
    if kind == "node" and (options.require or options.gang):
        raise fault("--require and --gang are for tasks, but this is read as nodes; give --tasks")
    id_column = next((each for name in headers.IDS[kind] for each in free if key(each.name) == name), None)
    if id_column is None:
        raise fault(f"no column holds the {kind}'s id, among {_listed(table.header)}; give --rename COLUMN={kind}")
    for column in columns:
        if column is id_column:
            column.role = "id"
        elif column.index in flagged["require"]:
            column.role, column.form = "require", "choices"
        elif column.index in flagged["resource"]:
            _make_resource(column, *headers.resource_of(column.name) or (column.name, None))
        elif column in free:
            _recognise(column, kind, rows)
        else:
            column.name = column.name.removeprefix(LABEL_PREFIX)
        if column.unit is None and column.index in flagged["rename"] and column.form in headers.UNITS:
            column.unit = _unit_in(column.header, column.form)
        if column.index in flagged["unit"]:
            column.unit = _given_unit(table, column, options.unit[flagged["unit"][column.index]])
        elif column.form == "time" and column.unit is None:
            _check_times(table, column, rows)
    _check_distinct(table, kind, columns)
    return kind, columns


def _kind(table: Table, names: list[str], options: Options) -> Kind:
    kinds = headers.kinds_of(names)
    suggests_tasks = options.require or options.gang or _NAMED_FOR_TASKS.search(PurePath(table.file).name)
    if suggests_tasks and not any(key(name) in headers.NODE_IDS for name in names):
        kinds.add("task")
    if len(kinds) > 1:
        raise FileError(table.file, table.line, "these columns could be of nodes or of tasks; give --nodes or --tasks")
    return kinds.pop() if kinds else "node"


def _recognise(column: Column, kind: Kind, rows: Sequence[list[str]]) -> None:
    if resource := headers.resource_of(column.name):
        texts = (text for row in rows if (text := row[column.index]).lower() not in MISSING)
        is_disk_type = resource == ("disk", None) and {text[0].isalpha() for text in texts} == {True}  # ssd, hdd
        if not is_disk_type:
            _make_resource(column, *resource)
    elif found := headers.field_of(column.name, kind):
        column.role, (column.name, column.unit) = "field", found
        column.form = headers.FIELDS[kind][column.name][0]


def _make_resource(column: Column, name: str, unit: str | None) -> None:
    column.role, column.name, column.form, column.unit = "resource", name, headers.form_of_resource(name), unit


def _unit_in(header: str, form: str) -> str | None:
    """A column that is renamed keeps the unit that ends its header."""
    words = re.findall(r"[^\W_]+", header.lower())
    return headers.UNITS[form].get(words[-1]) if len(words) > 1 else None


def _given_unit(table: Table, column: Column, unit: str) -> str:
    units = headers.UNITS.get(column.form)
    if units is None:
        cause = f"--unit: the column {show(column.header)} is no resource or duration; give --resource or --rename too"
        raise FileError(table.file, table.line, cause)
    if column.form == "amount" and column.name not in ("cpu", "gpu") and unit != "m":
        units = units | headers.UNITS["bytes"] | {"k": "k", "kb": "k"}
    if unit.lower() not in units or (unit == "m" and column.form == "bytes"):
        examples = {"bytes": "B, MB, MiB, GB or GiB", "amount": "m or cores"}.get(column.form, "ms, s, min, h or d")
        raise FileError(table.file, table.line, f"--unit: expected {examples} for {column.name}, got {show(unit)}")
    return units[unit.lower()]


def _check_times(table: Table, column: Column, rows: Sequence[list[str]]) -> None:
    texts = {text for row in rows if (text := row[column.index]).lower() not in MISSING}
    if texts and all(map(_DAY_NUMBER.fullmatch, texts)):
        cause = f"column {show(column.header)}: {show(min(texts))} could be seconds, or a spreadsheet's date in days"
        raise FileError(table.file, table.line, f"{cause}; give --unit {column.flag_name}=s or =d")


def _check_distinct(table: Table, kind: Kind, columns: list[Column]) -> None:
    seen: dict[object, Column] = {}
    for column in columns:
        # A task may give a number of GPUs, and the thousandths that it needs of each.
        is_share = kind == "task" and (column.name, column.unit) == ("gpu", "m")
        for target in (key(column.header), (column.role, column.name, is_share)):
            other = seen.setdefault(target, column)
            if other is not column:
                cause = f"the columns {show(other.header)} and {show(column.header)} both give {column.name}"
                fix = "remove one" if isinstance(target, str) else "give --drop or --label for one"
                raise FileError(table.file, table.line, f"{cause}; {fix}")


def _listed(names: list[str]) -> str:
    return ", ".join(map(show, names[:20])) + ", ..." * (len(names) > 20)
