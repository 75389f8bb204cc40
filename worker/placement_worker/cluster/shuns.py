"""What placed tasks keep away from themselves."""

from collections.abc import Callable, Iterable
from typing import TypeAlias

from msgspec import Struct

from placement_worker.cluster.caches import Cache, Caches
from placement_worker.cluster.domains import Domains
from placement_worker.cluster.selectors import Identity, Postings, TaskSelector, anchors, keys_of
from placement_worker.cluster.tallies import Tally
from placement_worker.events.model import Spec

_SPARE = 1000  # shuns that no placed task has, before they are swept out


class Shun(Struct, frozen=True, cache_hash=True):
    """No selected task goes on a node with the same value of the attribute."""

    selector: TaskSelector
    by: str


ShunsOf: TypeAlias = Callable[[Spec], tuple[Shun, ...]]


class Shuns:
    """A task's filters hold the shuns that were known when they were made. So a new one may empty the caches."""

    def __init__(self, caches: Caches, tally_caches: Caches, shuns_of: ShunsOf) -> None:
        self.of = shuns_of
        self.rows: dict[Shun, dict[int, int]] = {}  # the tasks that have it, by row
        self.jobs: set[str | None] = set()  # those that a selector names
        self._caches, self._tally_caches = caches, tally_caches
        self._postings: Postings[Shun] = Postings()
        self._tallies: Cache[Shun, Tally] = tally_caches.new()
        self._askers: Cache[None, Postings[Identity]] = caches.new()
        self._sweep_at = _SPARE

    def expect(self, shuns: Iterable[Shun]) -> None:
        """Nothing taken from a cache may be in use."""
        for shun in shuns:
            if shun not in self.rows:
                selector, askers = shun.selector, self._askers.get(None)
                is_new_kind = not self.rows or (selector.job is not None and selector.job not in self.jobs)
                if is_new_kind or (askers and any(map(selector.selects, askers.under(anchors(selector))))):
                    self._caches.clear()
                self._add(shun, {})

    def book(self, shuns: tuple[Shun, ...], row: int, sign: int) -> None:
        self.expect(shuns)
        for shun in shuns:
            by_row = self.rows[shun]
            if count := by_row.get(row, 0) + sign:
                by_row[row] = count
            else:
                del by_row[row]
            if (tally := self._tallies.get(shun)) is not None:
                tally.book(row, sign)

    def against(self, identity: Identity) -> list[Shun]:
        keys = keys_of(identity)
        (self._askers.get(None) or self._askers.keep(None, Postings())).add(identity, keys)
        return [shun for shun in self._postings.under(keys) if shun.selector.selects(identity)]

    def tally(self, shun: Shun, domains: Domains) -> Tally:
        """Of the tasks that have it. It is kept up to date while it is cached."""
        known = self._tallies.get(shun)
        return known or self._tallies.keep(shun, Tally(domains, None, [self.rows[shun]], self._tallies.size))

    def sweep(self) -> None:
        """Nothing taken from a cache may be in use."""
        if len(self.rows) > self._sweep_at:
            kept = {shun: by_row for shun, by_row in self.rows.items() if by_row}
            if len(kept) < len(self.rows) // 2:
                self.rows, self.jobs, self._postings = {}, set(), Postings()
                for shun, by_row in kept.items():
                    self._add(shun, by_row)
                self._tally_caches.clear()
            self._sweep_at = 2 * len(self.rows) + _SPARE

    def _add(self, shun: Shun, by_row: dict[int, int]) -> None:
        self.rows[shun] = by_row
        self._postings.add(shun, anchors(shun.selector))
        if shun.selector.job is not None:
            self.jobs.add(shun.selector.job)
