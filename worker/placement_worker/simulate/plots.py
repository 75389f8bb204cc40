"""Small plots in SVG and HTML. They take their colours from the page's style sheet.

Only the lines stretch with the page. Labels are placed by percentage, so they keep their size on a narrow screen.
"""

import math
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby, pairwise
from operator import itemgetter
from typing import TypeAlias

from placement_worker.events.model import SECOND
from placement_worker.events.times import format_duration
from placement_worker.simulate.markup import as_plain_text
from placement_worker.simulate.series import Series

Line: TypeAlias = Sequence[tuple[int, float]]  # its corners, in order of time

_SIDE = 1000  # of the square that the lines are drawn in
_MINUTE, _HOUR, _DAY = 60 * SECOND, 3600 * SECOND, 86_400 * SECOND
_TIME_STEPS = [
    *(factor * 10**power for power in range(7) for factor in (1, 2, 5)),
    *(count * unit for unit in (SECOND, _MINUTE) for count in (10, 15, 30, 60, 120, 300)),
    *(hours * _HOUR for hours in (6, 12)),
    *(factor * 10**power * _DAY for power in range(7) for factor in (1, 2, 5)),
]
_MOST_TICKS = 10
_WAIT_BOUNDS = (0, SECOND, 10 * SECOND, _MINUTE, 5 * _MINUTE, 15 * _MINUTE, _HOUR, 6 * _HOUR, _DAY, 7 * _DAY)


def steps(series: Series, end: int) -> Line:
    return [(time, value) for since, until, value in series.spans(end) for time in (since, until)]


def line_plot(title: str, lines: Sequence[Line], end: int, unit: str = "") -> str:
    """Line N is drawn in the class `sN`. Without a unit the values are counts."""
    highest = max((value for line in lines for _, value in line), default=0) or 1
    tick = _round_step(highest / 5 if unit else max(1, highest / 5))
    ticks = math.ceil(round(highest / tick, 9))
    digits = max(0, -math.floor(math.log10(tick)))
    labels = [f"{tick * index:,.{digits}f}{unit}" for index in range(ticks + 1)]
    parts = []
    for index, label in enumerate(labels):
        y = f"{100 - 100 * index / ticks:.1f}%"
        parts.append(f'<line class="grid" x2="100%" y1="{y}" y2="{y}"/>')
        parts.append(f'<text class="y" x="-6" y="{y}" dy="4">{label}</text>')
    span = end * 1.03 or SECOND  # a margin, in which the last values show
    parts += _time_labels(end, span)
    paths = [f'<path class="line s{n}" d="{_path(line, span, tick * ticks)}"/>' for n, line in enumerate(lines)]
    parts.append(f'<svg viewBox="0 0 {_SIDE} {_SIDE}" preserveAspectRatio="none">{"".join(reversed(paths))}</svg>')
    margin = f"padding-left: {max(5, *map(len, labels)) + 2}ch"
    picture = f'<svg role="img" aria-label="{as_plain_text(title)}">{"".join(parts)}</svg>'
    return f'<div class="plot" style="{margin}">{picture}</div>'


def wait_bars(waits: Mapping[str, Sequence[int]]) -> str:
    """A column of bars for each outcome's sorted waits, from the shortest wait's row to the longest's."""
    if not waits:
        return ""
    labels = ["none", *(f"up to {format_duration(bound)}" for bound in _WAIT_BOUNDS[1:]), "longer"]
    edges = [[0, *(bisect_right(each, bound) for bound in _WAIT_BOUNDS), len(each)] for each in waits.values()]
    rows = list(zip(*([high - low for low, high in pairwise(each)] for each in edges), strict=True))
    filled, most = [index for index, row in enumerate(rows) if any(row)], max(map(max, rows))
    head = "".join(f'<th scope="col">{name.capitalize()}</th>' for name in ("wait", *waits))
    body = "".join(
        f'<tr><th scope="row">{labels[index]}</th>{"".join(_bar(count, most) for count in rows[index])}</tr>'
        for index in range(filled[0], filled[-1] + 1)
    )
    return f'<table id="wait-bars"><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>'


def _bar(count: int, most: int) -> str:
    return f'<td>{count:,}<i class="s0" style="width: {100 * count / most:.1f}%"></i></td>' if count else "<td>0</td>"


def _time_labels(end: int, span: float) -> Iterator[str]:
    step = next((step for step in _TIME_STEPS if end / step < _MOST_TICKS), _TIME_STEPS[-1])
    times = range(0, end + 1, step)
    for index, time in enumerate(times):
        kind = "x spare" if index % 2 and len(times) > _MOST_TICKS // 2 else "x"  # a narrow screen hides the spare
        yield f'<text class="{kind}" x="{100 * time / span:.1f}%" y="100%" dy="18">{format_duration(time)}</text>'


def _path(line: Line, span: float, top: float) -> str:
    """Of the corners in one column it keeps the first, the lowest, the highest and the last, so no spike is lost."""
    corners = []
    for x, points in groupby(line, lambda point: round(_SIDE * point[0] / span)):
        values = list(map(itemgetter(1), points))
        kept = groupby(round(_SIDE * (1 - each / top)) for each in (values[0], min(values), max(values), values[-1]))
        corners += [f"{x} {y}" for y, _ in kept]
    return f"M{' '.join(corners)}H{_SIDE}"


def _round_step(least: float) -> float:
    """The smallest of 0.1, 0.2, 0.5, 1, 2 and so on, in both directions, that reaches `least`."""
    power = 10.0 ** math.floor(math.log10(least))
    return next(power * factor for factor in (1, 2, 5, 10, 20) if power * factor >= least)
