"""Open pages share each answer, and the more it cost to make, the longer it is kept."""

import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from placement_worker.engine.query.view import CellView
from placement_worker.observe.web.api import Api

T = TypeVar("T")

_SHARE_OF_TIME = 0.03  # the most that keeping all answers fresh takes from placing
_SHORTEST_SECONDS = 0.5
_LONGEST_SECONDS = 60.0
_IN_USE_SECONDS = 3.0  # a page asks once a second
_COMMIT_SECONDS = 0.025
_KEPT = 64


@dataclass
class _Kept:
    value: Any
    cost: float
    made_at: float
    asked_at: float


class Ration:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._kept: dict[tuple[str, Hashable], _Kept] = {}

    async def share(self, cell: str, question: Hashable, make: Callable[[CellView], T]) -> T:
        """What `make` gives, now or a while ago. A question that is new is answered at once."""
        key, asked_at = (cell, question), time.monotonic()

        def look(view: CellView) -> _Kept:
            if kept := self._fresh(key):  # another page was first
                return kept
            # To be read, a busy worker idles through a commit. The rest of a longer wait was spent on placing.
            idled, began = min(time.monotonic() - asked_at, _COMMIT_SECONDS), time.thread_time()
            value = make(view)
            kept = self._kept[key] = _Kept(value, idled + time.thread_time() - began, time.monotonic(), asked_at)
            if len(self._kept) > _KEPT:
                del self._kept[min(self._kept, key=lambda each: self._kept[each].asked_at)]
            return kept

        return cast(T, (self._fresh(key) or await self._api.read(cell, look)).value)

    def _fresh(self, key: tuple[str, Hashable]) -> _Kept | None:
        if (kept := self._kept.get(key)) is None:
            return None
        now = kept.asked_at = time.monotonic()
        in_use = sum(now - each.asked_at < _IN_USE_SECONDS for each in self._kept.values())
        seconds = min(max(kept.cost * in_use / _SHARE_OF_TIME, _SHORTEST_SECONDS), _LONGEST_SECONDS)
        return kept if now < kept.made_at + seconds else None
