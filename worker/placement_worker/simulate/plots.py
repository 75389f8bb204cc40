"""Small inline SVG plots. They take their colours from the page's style sheet."""

import math
from collections.abc import Sequence
from html import escape

from placement_worker.events.model import SECOND
from placement_worker.events.times import format_duration

_WIDTH, _HEIGHT = 900, 220
_LEFT, _RIGHT, _TOP, _BOTTOM = 64, 870, 20, 194
_TIME_STEPS = [
    *(1, 10, 100, 1000, 10_000, 100_000),
    *(seconds * SECOND for seconds in (1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21_600, 43_200)),
    *(days * 86_400 * SECOND for days in (1, 2, 5, 10, 20, 50, 100, 200, 500)),
]
_MOST_TICKS = 10


def step_plot(title: str, times: Sequence[int], series: Sequence[Sequence[float]], least_top: int, unit: str) -> str:
    """Each value holds until the next time. Series N is drawn in the class `sN`."""
    highest = max([least_top, *(value for values in series for value in values)])
    tick = _round_step(highest / 5)
    top = tick * math.ceil(highest / tick)
    end = (times[-1] if times else 0) * 1.03 or SECOND  # a margin, in which the last values show

    def x(time: float) -> str:
        return f"{_LEFT + (_RIGHT - _LEFT) * time / end:.1f}"

    def y(value: float) -> str:
        return f"{_BOTTOM - (_BOTTOM - _TOP) * value / top:.1f}"

    parts = []
    for value in range(0, top + 1, tick):
        parts.append(f'<path class="grid" d="M{_LEFT} {y(value)}H{_RIGHT}"/>')
        parts.append(f'<text x="{_LEFT - 8}" y="{y(value)}" dy="4" text-anchor="end">{value:,}{unit}</text>')
    step = next((step for step in _TIME_STEPS if end / step < _MOST_TICKS), int(end // _MOST_TICKS))
    for time in range(0, int(end) + 1, step):
        parts.append(f'<text x="{x(time)}" y="{_BOTTOM + 18}" text-anchor="middle">{format_duration(time)}</text>')
    for number, values in enumerate(series):
        steps = "".join(f"H{x(time)}V{y(value)}" for time, value in zip(times, values, strict=True))
        parts.append(f'<path class="line s{number}" d="M{_LEFT} {_BOTTOM}{steps}H{_RIGHT}"/>')
    return _svg(title, parts)


def bar_plot(title: str, counts: dict[str, int]) -> str:
    slot = (_RIGHT - _LEFT) / len(counts)
    parts = [f'<path class="grid" d="M{_LEFT} {_BOTTOM}H{_RIGHT}"/>']
    for index, (label, count) in enumerate(counts.items()):
        middle = _LEFT + slot * (index + 0.5)
        height = max(1, (_BOTTOM - _TOP) * count / max(counts.values())) if count else 0
        parts += [
            f'<rect class="s0" x="{middle - 36:.1f}" y="{_BOTTOM - height:.1f}" width="72" height="{height:.1f}"/>',
            f'<text x="{middle:.1f}" y="{_BOTTOM - height - 6:.1f}" text-anchor="middle">{count:,}</text>',
            f'<text x="{middle:.1f}" y="{_BOTTOM + 18}" text-anchor="middle">{escape(label)}</text>',
        ]
    return _svg(title, parts)


def _round_step(least: float) -> int:
    """The smallest of 1, 2, 5, 10, 20 and so on that reaches `least`."""
    power: int = 10 ** max(0, math.floor(math.log10(least)))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)


def _svg(title: str, parts: list[str]) -> str:
    return f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="{escape(title)}">{"".join(parts)}</svg>'
