"""The filter for rules that count tasks."""

from collections.abc import Callable
from typing import Any

import numpy as np

from placement_worker.cluster.attributes import MISSING
from placement_worker.cluster.columns import Column, Rows
from placement_worker.cluster.task import NO_PRIORITY
from placement_worker.events.limits import MAX_INTEGER
from placement_worker.events.values import attribute_name
from placement_worker.rules.counted import Counted
from placement_worker.rules.filter import Filter, Scope, Widener, nodes

_NAMED_VALUES = 3
_PAST_ANY_LIMIT = 2**61


class CountFilter(Filter):
    """Bounds on how many of some tasks already share a node's value of an attribute."""

    def __init__(
        self,
        name: str,
        words: str,
        counted: Counted,
        by: str,
        least: int = 0,
        most: int = MAX_INTEGER,
        allow_missing: bool = False,
    ) -> None:
        self.name, self.by = name, (by,)
        self.scope = Scope.NODE if by == "node" else Scope.DOMAIN
        self.monotone = not least
        self._words, self._counted, self._least, self._most = words, counted, least, most
        self._missing_passes = allow_missing and not least
        self.tally = counted.tally(counted.cluster.domains(by))
        self._values = counted.cluster.attribute(by).values
        self._by = attribute_name(by)
        self._codes = self.tally.domains.codes
        self.tally.count_at[MISSING] = _PAST_ANY_LIMIT  # which rules out the nodes without the attribute

    @property
    def _counts(self) -> Column:
        return self.tally.counts

    def passes(self, rows: Rows) -> Any:
        codes = self._codes[rows]
        passes = self._allows(self.tally.count_at[codes] if type(rows) is int else self.tally.counts[codes])
        return passes | (codes == MISSING) if self._missing_passes else passes

    def for_one_row(self) -> Callable[[int], Any]:
        tally, code_at, least, most = self.tally, self.tally.domains.code_at, self._least, self._most
        if self._missing_passes:
            return lambda row: code_at[row] == MISSING or tally.count_at[code_at[row]] <= most
        return lambda row: least <= tally.count_at[code_at[row]] <= most

    def _allows(self, counts: Any) -> Any:
        return (counts <= self._most) & (counts >= self._least) if self._least else counts <= self._most

    def refusal(self, rows: Column) -> str:
        codes = self._codes[rows]
        present, over = codes != MISSING, self._counts[codes] > self._most
        parts, whom = [], self._counted.describe()
        if missing := np.count_nonzero(~present):
            parts.append(f"{nodes(int(missing), 'has', 'have')} no {self._by}")
        for chosen, fault in (
            (codes[present & over], f"already used by {whom}"),
            (codes[present & ~over], f"short of {_tasks(whom)}"),
        ):
            if len(chosen) and self.scope is Scope.DOMAIN:
                parts.append(
                    f"{name_values(self._by, self._values, chosen)} {fault} ({nodes(len(chosen), '', '').strip()})"
                )
            elif len(chosen):
                parts.append(f"{nodes(len(chosen), 'is', 'are')} {fault}")
        return "; ".join(parts)

    def describe(self) -> str:
        return self._words

    def is_final(self) -> bool:
        return not self._counted.may_be_evicted(NO_PRIORITY)

    def evictions_may_help(self, rows: Column) -> Any:
        hosts = np.zeros(len(self._codes), np.bool_)  # only tasks on the node itself are evicted for a task
        hosts[self._counted.rows()] = True
        return self.passes(rows) | hosts[rows]

    def may_pass_in_gang(self, rows: Rows, job: str | None, reach: int) -> Any:
        codes = self._codes[rows]
        counts, passes = self._counts[codes], codes != MISSING
        if not self._counted.may_be_evicted(reach):
            passes = passes & (counts <= self._most)
        if not self._counted.may_include(job):
            passes = passes & (counts >= self._least)
        return passes | (codes == MISSING) if self._missing_passes else passes

    def widener(self) -> Widener:
        """A change on one node can open or close its whole domain."""
        domains, code_at, count_at = self.tally.domains, self.tally.domains.code_at, self._counts.data
        least, most, verdicts = self._least, self._most, self._allows(self._counts).data

        def widen(changed: list[int]) -> None:
            for row in changed[:]:
                code = code_at[row]
                if (least <= count_at[code] <= most) != verdicts[code]:
                    verdicts[code] = not verdicts[code]
                    changed += domains.rows_of(code).tolist()

        return widen


def name_values(attribute: str, values: list[Any], codes: Column) -> str:
    """Such as "zone a, b are"."""
    firsts = np.sort(np.unique(codes, return_index=True)[1])
    named = ", ".join(values[code] for code in codes[firsts[:_NAMED_VALUES]])
    more = f" and {len(firsts) - _NAMED_VALUES} more" if len(firsts) > _NAMED_VALUES else ""
    return f"{attribute} {named}{more} {'is' if len(firsts) == 1 else 'are'}"


def _tasks(whom: str) -> str:
    return whom if whom.startswith("tasks") else f"tasks of {whom}"
