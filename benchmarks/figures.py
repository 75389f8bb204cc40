"""What a benchmark reports."""

from dataclasses import dataclass, field
from typing import Literal


class WorkNotDone(Exception):
    """A measurement did not give the decisions that it should have, so its time means nothing."""


class Skipped(Exception):
    """A benchmark lacks something that it needs."""


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise WorkNotDone(f"{what}: expected {wanted}, found {found}")


def number(value: float) -> str:
    """Three significant digits, or the whole part where that has more."""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


@dataclass(frozen=True)
class Target:
    relation: Literal["at least", "at most"]
    bound: float

    def met_by(self, value: float) -> bool:
        return value >= self.bound if self.relation == "at least" else value <= self.bound


@dataclass(frozen=True)
class Figure:
    title: str
    value: float
    unit: str
    target: Target | None = None
    detail: str = ""
    rates: dict[str, float] = field(default_factory=dict)  # a second, by contender, for the chart and the README
    appendix: str = ""  # for the terminal only

    @property
    def verdict(self) -> str:
        if self.target is None:
            return ""
        return "met" if self.target.met_by(self.value) else "missed"

    def cells(self) -> list[str]:
        target = f"{self.target.relation} {number(self.target.bound)}" if self.target else ""
        return [self.title, f"{number(self.value)} {self.unit}", target, self.verdict, self.detail]
