"""What is asked, and what is answered."""

from typing import TypeAlias

from msgspec import Struct

from placement_worker.cluster.columns import Column

Seats: TypeAlias = tuple[tuple[int, int], ...]
"""A kind and a bin for each member."""


class Problem(Struct, frozen=True):
    needs: Column  # kinds × dimensions, int64, from 0 to 2**60
    counts: Column  # how many members each kind has
    room: Column  # bins × dimensions, int64, not negative. Earlier bins are preferred
    allowed: Column  # kinds × bins, bool


class Packing(Struct, frozen=True):
    seats: Seats | None  # None if no fit was found
    impossible: bool = False  # it is proved that there is none


NOT_FOUND = Packing(None)
IMPOSSIBLE = Packing(None, impossible=True)
