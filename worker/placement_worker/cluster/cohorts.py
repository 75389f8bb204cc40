"""Where the tasks with each job and set of labels are. A cell builds this when a rule first counts by label."""

from collections.abc import Iterable

from placement_worker.cluster.caches import Cache, Caches
from placement_worker.cluster.domains import Domains
from placement_worker.cluster.selectors import Identity, Postings, TaskSelector, anchors, keys_of
from placement_worker.cluster.tallies import Tally
from placement_worker.cluster.task import Task


class Cohort:
    """The placed tasks that no selector can tell apart."""

    __slots__ = ("by_row", "identity")

    def __init__(self, identity: Identity) -> None:
        self.identity = identity
        self.by_row: dict[int, int] = {}


class Cohorts:
    def __init__(self, caches: Caches, placed: Iterable[Task]) -> None:
        self._by_identity: dict[Identity, Cohort] = {}
        self._postings: Postings[Cohort] = Postings()
        self._tallies: Cache[tuple[TaskSelector, Domains], Tally] = caches.new()
        self._counted_by: Cache[Cohort, list[Tally]] = caches.new()
        self._selectors: Cache[None, Postings[tuple[TaskSelector, Domains]]] = caches.new()  # the keys of `_tallies`
        for task in placed:
            self.book(task, 1)

    def book(self, task: Task, sign: int) -> None:
        identity, row = (task.request.job, task.request.spec.labels), task.row
        cohort = self._by_identity.get(identity) or self._open(identity)
        for tally in self._counted_by.get(cohort, ()):
            tally.book(row, sign)
        if count := cohort.by_row.get(row, 0) + sign:
            cohort.by_row[row] = count
        else:
            del cohort.by_row[row]
            if not cohort.by_row:
                del self._by_identity[identity]
                self._postings.remove(cohort, keys_of(identity))
                self._counted_by.pop(cohort, None)

    def tally(self, selector: TaskSelector, domains: Domains) -> Tally:
        """It is kept up to date while it is cached."""
        key = selector, domains
        if (tally := self._tallies.get(key)) is None:
            cohorts = self._selected(selector)
            tally = Tally(domains, None, [cohort.by_row for cohort in cohorts], self._tallies.size)
            self._tallies.keep(key, tally)
            (self._selectors.get(None) or self._selectors.keep(None, Postings())).add(key, anchors(selector))
            for cohort in cohorts:
                self._counted_by.setdefault(cohort, []).append(tally)
        return tally

    def rows(self, selector: TaskSelector) -> list[int]:
        return [row for cohort in self._selected(selector) for row in cohort.by_row]

    def _selected(self, selector: TaskSelector) -> list[Cohort]:
        return [cohort for cohort in self._postings.under(anchors(selector)) if selector.selects(cohort.identity)]

    def _open(self, identity: Identity) -> Cohort:
        cohort = self._by_identity[identity] = Cohort(identity)
        self._postings.add(cohort, keys := keys_of(identity))
        selectors = self._selectors.get(None)
        if selectors and (tallies := [self._tallies[key] for key in selectors.under(keys) if key[0].selects(identity)]):
            self._counted_by[cohort] = tallies
        return cohort
