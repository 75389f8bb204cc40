"""Checked events, held until a whole file is known to be good."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import msgspec

from placement_worker.wire.decode import decode


@dataclass(frozen=True, slots=True)
class Batch:
    """One event, or several that differ only in the number that ends their id. A large gang takes no more memory."""

    event: dict[str, Any]
    numbers: range | None = None

    def __len__(self) -> int:
        return 1 if self.numbers is None else len(self.numbers)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return iter([self.event]) if self.numbers is None else map(self._numbered, self.numbers)

    def check(self) -> None:
        """Raises Rejection. The last event has the longest id."""
        decode(msgspec.json.encode(self._numbered(self.numbers[-1]) if self.numbers else self.event))

    def _numbered(self, number: int) -> dict[str, Any]:
        field = "task" if "task" in self.event else "node"
        return self.event | {field: f"{self.event[field]}-{number}"}
