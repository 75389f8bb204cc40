"""Bars of tasks a second, as SVG."""

from html import escape

from benchmarks.figures import number

WIDTH = 760
LABEL_WIDTH = 250
BAR_WIDTH = 420
LINE = 26
OURS, OTHERS = "#1f6feb", "#9aa4af"


def draw(panels: dict[str, dict[str, float]]) -> str:
    """One panel of bars for each title, all on one linear scale."""
    longest = max(rate for rates in panels.values() for rate in rates.values())
    shapes = [_text(16, LINE, "Tasks placed a second: jobs of 100 on 5,000 nodes", 'font-size="16" font-weight="600"')]
    y = LINE
    for title, rates in panels.items():
        y += LINE + 10
        shapes.append(_text(16, y, title, 'font-weight="600"'))
        for name, rate in sorted(rates.items(), key=lambda item: -item[1]):
            y += LINE
            length = max(1, round(BAR_WIDTH * rate / longest))
            colour = OURS if name.startswith("placement-worker") else OTHERS
            shapes += [
                _text(LABEL_WIDTH - 10, y, name, 'text-anchor="end"'),
                f'<rect x="{LABEL_WIDTH}" y="{y - 14}" width="{length}" height="18" fill="{colour}"/>',
                _text(LABEL_WIDTH + length + 8, y, number(rate)),
            ]
    frame = f'width="{WIDTH}" height="{y + LINE}"'
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" {frame} font-family="sans-serif" font-size="13" fill="#1f2328">',
            f'<rect {frame} fill="#fff"/>',
            *shapes,
            "</svg>\n",
        ]
    )


def _text(x: int, y: int, text: str, attributes: str = "") -> str:
    return f'<text x="{x}" y="{y}" {attributes}>{escape(text)}</text>'
