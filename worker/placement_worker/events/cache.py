"""A memo whose memory stays flat whatever is sent."""

from typing import TypeVar

K = TypeVar("K")
V = TypeVar("V")


class BoundedCache(dict[K, V]):
    """A dict that starts afresh when it is full, so that a hit is a plain lookup with no bookkeeping."""

    __slots__ = ("_bytes", "_max_bytes", "_max_entries")

    def __init__(self, max_entries: int = 16_384, max_bytes: int = 2 * 1024 * 1024) -> None:
        self._max_entries = max_entries
        self._max_bytes = max_bytes
        self._bytes = 0

    def keep(self, key: K, value: V, size: int) -> V:
        """Store and return `value`. `size` is that of its JSON form, which its memory is in proportion to."""
        self._bytes += size
        if self._bytes > self._max_bytes or len(self) >= self._max_entries:
            self.clear()
            self._bytes = size
        self[key] = value
        return value
