"""The part of a list that the page shows. A list may have shrunk since it was last asked for."""

from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

from msgspec import Struct

from placement_worker.engine.query.facts import Page

T = TypeVar("T")

SIZE = 50


class Shown(Struct, Generic[T], frozen=True):
    items: Sequence[T]
    offset: int
    total: int
    size: int = SIZE


def page_of(items: Sequence[T], offset: int) -> Shown[T]:
    offset = min(offset, _last_offset(len(items)))
    return Shown(items[offset : offset + SIZE], offset, len(items))


def page_from(read: Callable[[int, int], Page[T]], offset: int) -> Shown[T]:
    """`read` takes an offset and a limit."""
    page = read(offset, SIZE)
    if offset and not page.items:
        page = read(_last_offset(page.total), SIZE)
    return Shown(page.items, page.offset, page.total)


def _last_offset(total: int) -> int:
    return max(0, total - 1) // SIZE * SIZE
