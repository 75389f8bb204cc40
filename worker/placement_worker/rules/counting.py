"""The filter for rules that count a job's tasks."""

from collections.abc import Callable
from typing import Any

import numpy as np

from placement_worker.cluster.attributes import MISSING
from placement_worker.cluster.cluster import Cluster
from placement_worker.cluster.columns import Column, Rows
from placement_worker.events.limits import MAX_INTEGER
from placement_worker.events.values import attribute_name
from placement_worker.rules.filter import Filter, Scope, Widener, nodes

_NAMED_VALUES = 3
_PAST_ANY_LIMIT = 2**61


class CountFilter(Filter):
    """Bounds on how many tasks of a job, or of one group of it, already share a node's value of an attribute."""

    def __init__(
        self,
        name: str,
        words: str,
        cluster: Cluster,
        job: str,
        by: str,
        group: str | None = None,
        least: int = 0,
        most: int = MAX_INTEGER,
    ) -> None:
        self.name = name
        self.scope = Scope.NODE if by == "node" else Scope.DOMAIN
        self.monotone = not least
        self._words, self._job, self._least, self._most = words, job, least, most
        self._jobs, self._preemptible = cluster.jobs, cluster.preemptible
        self.tally = cluster.jobs.tally(job, group, cluster.domains(by))
        self._values = cluster.attribute(by).values
        self._by = attribute_name(by)
        self._codes, self._counts = self.tally.domains.codes, self.tally.counts
        self._counts[MISSING] = _PAST_ANY_LIMIT  # which rules out the nodes without the attribute

    def passes(self, rows: Rows) -> Any:
        return self._allows(self._counts[self._codes[rows]])

    def for_one_row(self) -> Callable[[int], Any]:
        code_at, count_at, least, most = self.tally.domains.code_at, self.tally.count_at, self._least, self._most
        return lambda row: least <= count_at[code_at[row]] <= most

    def _allows(self, counts: Any) -> Any:
        return (counts <= self._most) & (counts >= self._least) if self._least else counts <= self._most

    def refusal(self, rows: Column) -> str:
        codes = self._codes[rows]
        present, over = codes != MISSING, self._counts[codes] > self._most
        parts = []
        if missing := np.count_nonzero(~present):
            parts.append(f"{nodes(int(missing), 'has', 'have')} no {self._by}")
        for chosen, fault in (
            (codes[present & over], f"already used by job {self._job}"),
            (codes[present & ~over], f"short of tasks of job {self._job}"),
        ):
            if len(chosen) and self.scope is Scope.DOMAIN:
                parts.append(f"{self._name_values(chosen)} {fault} ({nodes(len(chosen), '', '').strip()})")
            elif len(chosen):
                parts.append(f"{nodes(len(chosen), 'is', 'are')} {fault}")
        return "; ".join(parts)

    def describe(self) -> str:
        return self._words

    def evictions_may_help(self, rows: Column) -> Any:
        hosts = np.zeros(len(self._codes), np.bool_)  # only tasks on the node itself are evicted for a task
        hosts[self._jobs.rows(self._job)] = True
        return self.passes(rows) | hosts[rows]

    def may_pass_in_gang(self, rows: Rows, job: str | None, reach: int) -> Any:
        codes = self._codes[rows]
        counts, passes = self._counts[codes], codes != MISSING
        if not self._preemptible.has_any_of(self._job, reach):
            passes = passes & (counts <= self._most)
        return passes if job == self._job else passes & (counts >= self._least)

    def widener(self) -> Widener:
        """A change on one node can open or close its whole domain."""
        domains, code_at, count_at = self.tally.domains, self.tally.domains.code_at, self.tally.count_at
        least, most, verdicts = self._least, self._most, self._allows(self._counts).data

        def widen(changed: list[int]) -> None:
            for row in changed[:]:
                code = code_at[row]
                if (least <= count_at[code] <= most) != verdicts[code]:
                    verdicts[code] = not verdicts[code]
                    changed += domains.rows_of(code).tolist()

        return widen

    def _name_values(self, codes: Column) -> str:
        firsts = np.sort(np.unique(codes, return_index=True)[1])
        named = ", ".join(self._values[code] for code in codes[firsts[:_NAMED_VALUES]])
        more = f" and {len(firsts) - _NAMED_VALUES} more" if len(firsts) > _NAMED_VALUES else ""
        return f"{self._by} {named}{more} {'is' if len(firsts) == 1 else 'are'}"
