"""A figure through the time of a run. Every change is kept, so peaks and means are exact."""

from bisect import bisect_right
from collections.abc import Iterator


class Series:
    """Each value holds from its time until the next. It is 0 before the first."""

    def __init__(self) -> None:
        self.times: list[int] = [0]
        self.values: list[float] = [0]

    def note(self, time: int, value: float) -> None:
        if time == self.times[-1]:
            self.values[-1] = value
        elif value != self.values[-1]:
            self.times.append(time)
            self.values.append(value)

    def at(self, time: int) -> float:
        return self.values[bisect_right(self.times, time) - 1]

    @property
    def last(self) -> float:
        return self.values[-1]

    @property
    def peak(self) -> float:
        return max(self.values)

    def spans(self, end: int) -> Iterator[tuple[int, int, float]]:
        """From when, until when, and the value."""
        return zip(self.times, [*self.times[1:], end], self.values, strict=True)

    def mean(self, end: int) -> float:
        return sum(value * (until - since) for since, until, value in self.spans(end)) / end if end else self.last

    def percent_of(self, whole: "Series") -> "Series":
        share = Series()
        for time in sorted({*self.times, *whole.times}):
            share.note(time, 100 * self.at(time) / total if (total := whole.at(time)) else 0)
        return share
