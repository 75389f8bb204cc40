"""Which nodes have changed, so that a cache can repair those rows alone."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")


class ChangeLog:
    """The rows of the nodes that changed, oldest first. A row may appear many times."""

    __slots__ = ("rows", "start")

    def __init__(self) -> None:
        self.rows: list[int] = []
        self.start = 0  # the generation before the first of `rows`

    def record(self, row: int) -> None:
        self.rows.append(row)

    @property
    def generation(self) -> int:
        """It rises with every change."""
        return self.start + len(self.rows)

    def trim(self, length: int) -> None:
        if len(self.rows) > length:
            dropped = len(self.rows) - length // 2
            del self.rows[:dropped]
            self.start += dropped

    @contextmanager
    def unrecorded(self) -> Iterator[None]:
        """For changes that the block undoes itself. No cursor may read inside it."""
        length = len(self.rows)
        try:
            yield
        finally:
            del self.rows[length:]


class Cursor:
    """One reader's place in the log."""

    __slots__ = ("_log", "seen")

    def __init__(self, log: ChangeLog) -> None:
        self._log = log
        self.seen = log.generation

    @property
    def behind(self) -> int:
        return self._log.start + len(self._log.rows) - self.seen

    def fall_behind(self) -> None:
        self.seen = self._log.start - 1

    def read(self, most: int) -> list[int] | None:
        """The rows that changed since the last read. None if it is too far behind, and must start afresh."""
        rows, index = self._log.rows, self.seen - self._log.start
        behind = len(rows) - index
        if index < 0 or behind > most:
            return None
        self.seen += behind
        return rows[index:]


def per_change(log: ChangeLog, work_out: Callable[[], T]) -> Callable[[], T]:
    """The same function, but it remembers its answer until a node changes."""
    latest: list[tuple[int, T]] = []

    def remembered() -> T:
        if not latest or latest[0][0] != log.generation:
            latest[:] = [(log.generation, work_out())]
        return latest[0][1]

    return remembered
