"""The report's pieces of HTML. Users' text goes through `as_text`."""

from collections.abc import Iterable
from html import escape

from placement_worker.events.values import show
from placement_worker.simulate.summary import Rows

COLOURS = 6  # that the page has for lines


def as_text(text: str) -> str:
    return escape(text if text.isprintable() else show(text))


def legend(names: Iterable[str]) -> str:
    return "".join(f'<li><i class="s{index}"></i>{as_text(name)}</li>' for index, name in enumerate(names))


def table(rows: Rows, if_empty: str) -> str:
    header, *body = rows
    if not body:
        return f"<p>{if_empty}</p>"
    lines = ["".join(f"<th>{as_text(cell)}</th>" for cell in header)]
    lines += ["".join(f"<td>{as_text(cell)}</td>" for cell in row) for row in body]
    return "<table>" + "".join(f"<tr>{line}</tr>" for line in lines) + "</table>"
