"""A cell's latest GPU requests. This is all that `defrag` learns, and all that it has to store."""

import msgspec
from msgspec import Struct

from placement_worker.events.model import Amounts, Constraint, Spec, Tolerations

WINDOW = 1024  # enough to see a kind of request that is 1% of all, ten times
PAGE = 16  # requests in one state record; only the last page is ever written again

_SHORTEST_STEP = 64
_PAGES = 2 * WINDOW // PAGE + 1  # a window, the longest step after it, and the page being filled
_MAX_BYTES = 4096  # of one request, which keeps a page far below Kafka's limit on a record


class Seen(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """What a request needed, and the rules that close nodes to it for good. It is stored as it stands."""

    needs: Amounts
    constraints: tuple[Constraint, ...] = ()
    tolerations: Tolerations = ()
    role: str | None = None


class History:
    def __init__(self, changed: dict[int, None]) -> None:
        """The numbers of the pages that are written to or dropped are noted in `changed`."""
        self.count = 0
        self.pages: dict[int, list[Seen]] = {}
        self._changed = changed

    def add(self, needs: Amounts, spec: Spec) -> None:
        for seen in Seen(needs, spec.constraints, spec.tolerations, spec.role), Seen(needs):
            if len(msgspec.json.encode(seen)) <= _MAX_BYTES:
                page = self.count // PAGE
                self._changed[page] = None
                self.pages.setdefault(page, []).append(seen)
                self.count += 1
                if self.pages.pop(page - _PAGES, None):
                    self._changed[page - _PAGES] = None
                return

    def clear(self) -> None:
        self._changed.update(dict.fromkeys(sorted(self.pages)))
        self.pages.clear()
        self.count = 0

    def recount(self) -> None:
        """After `pages` was filled from stored records."""
        self.count = max((page * PAGE + len(seen) for page, seen in self.pages.items()), default=0)

    def settled(self, nodes: int) -> int:
        """How many of the requests count so far.

        Taking new ones in means costing every node again. So it is done in steps, which are longer in a larger cell,
        and short at first, when each request tells the most.
        """
        step = min(max(_floor_power_of_two(nodes), _SHORTEST_STEP), WINDOW)
        return self.count - self.count % step or _floor_power_of_two(self.count)

    def window(self, end: int) -> list[Seen]:
        return [self.pages[index // PAGE][index % PAGE] for index in range(max(0, end - WINDOW), end)]


def _floor_power_of_two(number: int) -> int:
    return 1 << number.bit_length() >> 1
