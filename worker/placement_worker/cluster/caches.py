"""What is worked out from a cell's columns. Caches come in sets, each kept under one bound and emptied together."""

from typing import Any, TypeVar

K = TypeVar("K")
V = TypeVar("V")

_SMALLEST = 1000  # what any cached object is taken to weigh, in column entries


class Size:
    """How much a set of caches holds."""

    __slots__ = ("column_length", "entries", "short_column")

    def __init__(self, column_length: int, short_column: int) -> None:
        self.column_length = column_length
        self.short_column = short_column
        self.entries = 0


class Cache(dict[K, V]):
    """Read it as a dictionary, and add to it with `keep`."""

    __slots__ = ("size",)

    def __init__(self, size: Size) -> None:
        self.size = size

    def keep(self, key: K, value: V, columns: float = 0) -> V:
        """Store and return a value, which holds about so many columns."""
        self.size.entries += (key not in self) * _SMALLEST + int(columns * self.size.column_length)
        self[key] = value
        return value


class Caches:
    def __init__(self, size: Size, dependent: "Caches | None" = None) -> None:
        """`dependent` holds things that are made from these, so it is emptied with them."""
        self.size = size
        self._dependent = dependent
        self._caches: list[Cache[Any, Any]] = []

    def new(self) -> Cache[Any, Any]:
        self._caches.append(Cache(self.size))
        return self._caches[-1]

    def clear(self) -> None:
        if self.size.entries:
            self.size.entries = 0
            for cache in self._caches:
                cache.clear()
        if self._dependent is not None:
            self._dependent.clear()
