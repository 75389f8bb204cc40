"""Every link of the manual leads to a file and a heading, and every page can be reached from the list of pages."""

import re
from collections import Counter
from itertools import pairwise
from urllib.parse import unquote

import pytest

from tests.manual.pages import PAGES, read, spans, tokens
from tests.support.workers import ROOT


def links(markdown):
    found = [span.attrs.get("href") or span.attrs.get("src") for span in spans(markdown)]
    return [unquote(link) for link in found if link and not re.match(r"[a-z]+:", link)]


def anchors(markdown):
    """As GitHub makes them."""
    seen = Counter()
    for opening, inline in pairwise(tokens(markdown)):
        if opening.type == "heading_open":
            name = re.sub(r"[^\w -]", "", "".join(span.content for span in inline.children).lower()).replace(" ", "-")
            yield f"{name}-{seen[name]}" if seen[name] else name
            seen[name] += 1


def broken(path):
    for link in links(path.read_text()):
        name, _, anchor = link.partition("#")
        target = path.parent / name if name else path
        if not target.exists() or (anchor and anchor not in anchors(target.read_text())):
            yield link


@pytest.mark.parametrize("page", PAGES)
def test_its_links_resolve(page):
    assert list(broken(ROOT / page)) == []


def test_the_list_of_pages_has_them_all():
    listed = {f"docs/{link.partition('#')[0]}" for link in links(read("docs/README.md"))}
    assert set(PAGES) - listed == {"README.md", "CONTRIBUTING.md", "docs/README.md"}


def test_a_missing_file_or_heading_is_found(tmp_path):
    (page := tmp_path / "a.md").write_text(
        "# `task.move`, twice\n# task.move, twice\n[a](#taskmove-twice) [b](a.md#taskmove-twice-1) [c](#gone)\n\n"
        "| x |\n| --- |\n| ![d](gone.png) |\n"
    )
    assert list(broken(page)) == ["#gone", "gone.png"]
