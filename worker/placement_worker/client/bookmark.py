"""A stream's place, as a short string."""

import re
from hashlib import blake2s
from typing import NamedTuple

_FORM = re.compile(r"([\w.-]+):(\d+=\d+(?:,\d+=\d+)*)(?::([0-9a-f]{16})=(\d+))?", re.ASCII)


class Bookmark(NamedTuple):
    offsets: dict[int, int]  # by partition
    seq: int | None = None  # of a stream of one cell: it tells that cell's losses from those of its neighbours

    def text(self, topic: str, cell: str | None) -> str:
        text = f"{topic}:{','.join(f'{index}={offset}' for index, offset in sorted(self.offsets.items()))}"
        return text if cell is None or self.seq is None else f"{text}:{_digest(cell)}={self.seq}"

    @classmethod
    def read(cls, text: str, topic: str, cell: str | None) -> "Bookmark":
        match = _FORM.fullmatch(text.strip())
        if match is None or match[1] != topic:
            raise ValueError(f"{text!r:.200} is not a bookmark of {topic}")
        offsets = {int(index): int(offset) for index, offset in (pair.split("=") for pair in match[2].split(","))}
        return cls(offsets, int(match[4]) if cell is not None and match[3] == _digest(cell) else None)


def _digest(cell: str) -> str:
    """A cell's name may be long, and any text."""
    return blake2s(cell.encode(errors="replace"), digest_size=8).hexdigest()
