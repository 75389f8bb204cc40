"""The report's pieces of HTML. Users' text goes through `as_text`."""

from collections.abc import Iterable
from html import escape

from placement_worker.simulate.summary_rows import Rows
from placement_worker.simulate.user_text import RIGHT_TO_LEFT, visible

COLOURS = 6  # that the page has for lines


def as_text(text: str) -> str:
    return RIGHT_TO_LEFT.sub(r"<bdi>\g<0></bdi>", as_plain_text(text))


def as_plain_text(text: str) -> str:
    """For the title and attributes, which can hold no tags."""
    return escape(visible(text))


def legend(names: Iterable[str]) -> str:
    items = "".join(f'<li><i class="s{index}"></i>{as_text(name)}</li>' for index, name in enumerate(names))
    return f'<ul class="legend">{items}</ul>'


def table(name: str, rows: Rows, if_empty: str = "") -> str:
    """`name` is its id. On a narrow screen each row is a card, whose cells show their `data-label`."""
    header, *body = rows
    if not body:
        return if_empty and f"<p>{if_empty}</p>"
    head = "".join(f'<th scope="col">{label}</th>' for label in header)
    lines = []
    for first, *rest in body:
        cells = map(_cell, header[1:], rest)
        lines.append(f'<tr><th scope="row">{as_text(first)}</th>{"".join(cells)}</tr>')
    return f'<table id="{name}" class="cards"><thead><tr>{head}</tr></thead><tbody>{"".join(lines)}</tbody></table>'


def _cell(label: str, text: str) -> str:
    return f'<td data-label="{label}">{as_text(text)}</td>' if text else "<td></td>"
