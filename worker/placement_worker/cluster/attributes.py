"""Node attributes: stored sparsely, and coded as a column when a rule asks for one."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from placement_worker.cluster.columns import Column

MISSING = 0
_MOST_REMEMBERED = 10_000
_SMALLEST_TABLE = 8192  # what any table is taken to weigh with its key, in bytes


class Coded:
    """One attribute as a number for each row. Equal values have equal codes."""

    def __init__(self, length: int, values: dict[int, Hashable], table_bytes: int) -> None:
        self._table_bytes = table_bytes
        self.codes: Column = np.zeros(length, np.intp)
        self.values: list[Any] = [None]
        self.code_of: dict[Hashable, int] = {None: MISSING}
        self._tables: dict[Hashable, Column] = {}
        self.codes[list(values)] = [self.encode(value) for value in values.values()]

    def encode(self, value: Hashable) -> int:
        code = self.code_of.get(value)
        if code is None:
            code = self.code_of[value] = len(self.values)
            self.values.append(value)
        return code

    def evaluate(self, key: Hashable, function: Callable[[Any], float], dtype: type = np.bool_) -> Column:
        """The function's result for each row. It is called once for each distinct value, and remembered by `key`."""
        return self.table(key, function, dtype).take(self.codes)

    def table(self, key: Hashable, function: Callable[[Any], float], dtype: type = np.bool_) -> Column:
        """The same for each code."""
        table = self._tables.get(key)
        known = 0 if table is None else len(table)
        if table is None or known < len(self.values):
            if len(self._tables) * (len(self.values) + _SMALLEST_TABLE) > self._table_bytes:
                # Every other one: if keys come round in turn, dropping the oldest would miss each time.
                self._tables = dict(list(self._tables.items())[1::2])
            fresh: Column = np.fromiter(map(function, self.values[known:]), dtype)
            table = self._tables[key] = fresh if table is None else np.concatenate((table, fresh))
        return table


class Attributes:
    def __init__(self, table_bytes: int) -> None:
        self._table_bytes = table_bytes
        self._values: defaultdict[str, dict[int, Hashable]] = defaultdict(dict)
        self.columns: dict[str, Coded] = {}
        self._read: set[str] = set()

    def __contains__(self, name: str) -> bool:
        return name in self._values

    def may_be_read(self, name: str) -> bool:
        """False if no rule has ever asked for it, so that no try so far can have depended on it."""
        return name in self._read or len(self._read) >= _MOST_REMEMBERED

    def value(self, name: str, row: int) -> Hashable:
        return self._values[name].get(row) if name in self._values else None

    def column(self, name: str, length: int) -> Coded:
        if name not in self.columns:
            if len(self._read) < _MOST_REMEMBERED:
                self._read.add(name)
            self.columns[name] = Coded(length, self._values.get(name, {}), self._table_bytes)
        return self.columns[name]

    def differ_in_columns(self, before: dict[str, Hashable], after: dict[str, Hashable]) -> bool:
        return any(before.get(name) != after.get(name) for name in self.columns)

    def change(self, row: int, before: dict[str, Hashable], after: dict[str, Hashable]) -> bool:
        """Record a node's attributes, and say whether a column was dropped."""
        if not before and not self.columns:  # as when a cell is loaded
            for name, value in after.items():
                self._values[name][row] = value
            return False
        dropped = False
        for name in before | after if before else after:
            value = after.get(name)
            if name in before and value == before[name]:
                continue
            if value is not None:
                self._values[name][row] = value
            else:
                del self._values[name][row]
                if not self._values[name]:
                    del self._values[name]
            if (column := self.columns.get(name)) is not None:
                column.codes[row] = column.encode(value)
                if len(column.values) > 2 * len(column.codes):  # most of them are no longer on any node
                    del self.columns[name]
                    dropped = True
        return dropped
