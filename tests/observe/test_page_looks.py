"""How the page is laid out, and that it is accessible, on a desktop and on a phone."""

import uuid
from datetime import datetime

import pytest

from tests.kafka.bed import node, request
from tests.support.browser import DESKTOP, PHONE, screen, violations

ZONES = [f"europe-west4-{letter}" for letter in "abcdef"]
NODES = [str(uuid.uuid5(uuid.NAMESPACE_OID, zone)) for zone in ZONES]
JOB = str(uuid.uuid5(uuid.NAMESPACE_OID, "job"))
LONG = f"{JOB}-{JOB}"
BUSY = (
    {"type": "policy.update", "queues": {"research": {"guarantee": {"cpu": 1}}}},
    *(node(name, 4, zone=zone) for name, zone in zip(NODES, ZONES, strict=True)),
    request("too-large", 9, job=JOB, timeout="3d"),
    request(LONG, job=JOB, queue="research", max_runtime="3d", preferred_node=NODES[0]),
)

# The elements whose text is cut off by them or by one round them, or is squeezed into a column.
UNREADABLE = """
return [...document.querySelectorAll(arguments[0])].filter((element) => {
  const range = document.createRange();
  range.selectNodeContents(element);
  const text = range.getBoundingClientRect();
  for (let outer = element; outer; outer = outer.parentElement) {
    if (text.right > outer.getBoundingClientRect().right + 1) return true;
  }
  return element.textContent.length > 3 && text.height > text.width;
}).map((element) => element.textContent);
"""

# Where on its line each of these pieces of an element's text begins.
LEFT_EDGES = """
const [selector, pieces] = arguments;
return pieces.map((piece) => {
  const walker = document.createTreeWalker(document.querySelector(selector), NodeFilter.SHOW_TEXT);
  while (walker.nextNode() && !walker.currentNode.data.includes(piece));
  const range = document.createRange(), at = walker.currentNode.data.indexOf(piece);
  range.setStart(walker.currentNode, at);
  range.setEnd(walker.currentNode, at + 1);
  return range.getBoundingClientRect().left;
});
"""

both_widths = pytest.mark.parametrize("size", [DESKTOP, PHONE], ids=["desktop", "phone"])


@both_widths
def test_long_ids_and_zones_can_be_read(own, size):
    with screen(own.browser, size):
        own.start(*BUSY)
        own.shows("#recent", f"{LONG} → {NODES[0]}")
        own.shows("#map", *ZONES)
        assert own.run(UNREADABLE, "#map h3 span, #recent button, #fullest button") == []
        own.search(NODES[0])
        own.shows("#details", LONG, JOB)
        assert own.run(UNREADABLE, "#details td, #details td button") == []
        own.click("#close")
        for view, text in {"nodes": NODES[0], "jobs": JOB, "waiting": "too-large"}.items():
            own.click(f"#views [value={view}]")
            own.shows("#list", text)
            assert own.run(UNREADABLE, "#list td, #list td button") == []
            assert own.run("return document.documentElement.scrollWidth") <= size[0]


@both_widths
def test_every_view_is_accessible(own, size):
    with screen(own.browser, size, "dark"):
        own.start(*BUSY)
        own.shows("#recent", LONG)
        own.shows("#status", "live")
        assert violations(own.browser) == []
    with screen(own.browser, size, "light"):
        own.point_at_first_node().perform()
        own.shows("#tip", NODES[0])
        assert violations(own.browser) == []
        for view, text in {"nodes": NODES[0], "jobs": JOB, "waiting": "too-large"}.items():
            own.click(f"#views [value={view}]")
            own.shows("#list", text)
            assert violations(own.browser) == []
        for name, text in {NODES[0]: "Holds", "too-large": "Nodes left", JOB: "Needs"}.items():
            own.search(name)
            own.shows("#details", text)
            assert violations(own.browser) == []


def test_a_right_to_left_value_leaves_the_figures_beside_it_in_order(own):
    word = "שלום"
    own.start(node(zone=word, resources={word: 8}), *(request(f"t{n}", resources={word: 2}) for n in range(3)))
    own.shows("#placed", "3")
    own.search("n1")
    own.shows("#details", "3 tasks")
    for selector, pieces in {"#details p": [word, "3 tasks"], "#details td:last-child": [word, "2"]}.items():
        first, second = own.run(LEFT_EDGES, selector, pieces)
        assert first < second


def test_a_deadline_on_another_day_has_its_date(own, spare_site):
    own.start(request("patient", timeout="3d"), view="waiting")
    deadline = spare_site.json("/api/task", cell=own.cell, task="patient")["attempts"][0]["deadline"]
    local = datetime.fromisoformat(deadline).astimezone()
    own.search("patient")
    own.shows("#details", f"deadline{local.day} {local:%b}", f"{local:%Y, %H:%M:%S}")
    own.shows("#list", f"{local.day} {local:%b}")
