"""The report, in a browser."""

import pytest

from tests.simulate.days import HEBREW, LONG, hard_day
from tests.simulate.test_commands import run
from tests.simulate.test_simulation import node, task
from tests.support.browser import DESKTOP, PHONE, chromium, screen, violations

pytestmark = pytest.mark.slow

ROWS = "return [...document.querySelectorAll(arguments[0])].map((row) => [...row.cells].map((c) => c.textContent))"
PLOTS = """
return Object.fromEntries([...document.querySelectorAll("svg[role=img]")].map((plot) => {
  const labels = [...plot.querySelectorAll("text")].filter((each) => each.getBoundingClientRect().width);
  const boxes = labels.map((each) => each.getBoundingClientRect());
  const meet = (a, b) => a !== b && a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
  return [plot.ariaLabel, {
    top: [...plot.querySelectorAll(".y")].at(-1)?.textContent,
    reach: Math.max(...[...plot.querySelectorAll(".line")].map((line) => 1 - line.getBBox().y / 1000)),
    legend: plot.parentNode.previousElementSibling.textContent,
    smallest: Math.min(...boxes.map((box) => box.height)),
    clear: boxes.every((a) => a.left >= 0 && a.right <= innerWidth && !boxes.some((b) => meet(a, b))),
  }];
}));
"""
LEFT_EDGES = """
const cell = document.querySelector(arguments[0]), walker = document.createTreeWalker(cell, NodeFilter.SHOW_TEXT);
cell.style.whiteSpace = "nowrap";
const wanted = arguments[1], found = [];
while (walker.nextNode()) for (const text of wanted) {
  const at = walker.currentNode.data.indexOf(text), range = new Range();
  if (at < 0) continue;
  range.setStart(walker.currentNode, at), range.setEnd(walker.currentNode, at + text.length);
  found.push(range.getBoundingClientRect().left);
}
return found;
"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


def report(folder, events):
    assert run("simulate", "-", "--report", folder / "report.html", events=events).exit_code == 0
    return (folder / "report.html").as_uri()


@pytest.fixture(scope="module")
def day(tmp_path_factory):
    return report(tmp_path_factory.mktemp("report"), hard_day())


@pytest.fixture
def page(browser, day):
    if browser.current_url != day:
        browser.get(day)
    return browser


def rows(page, selector="tr"):
    return page.execute_script(ROWS, selector)


def words(page):
    return page.execute_script("return document.body.innerText")


def test_a_spike_of_one_second_is_in_the_tables_and_the_plots(page):
    assert ["cpu", "5", "10", "50.0%", "100.0%"] in rows(page)
    assert ["burst", "cpu", "0", "5", "0"] in rows(page)
    plots = page.execute_script(PLOTS)
    assert (plots["Use of cpu over time"]["top"], plots["Use of cpu over time"]["reach"]) == ("100%", 1)
    assert "burst" in plots["Use of cpu by queue"]["legend"]


def test_tasks_that_failed_or_still_wait_have_their_waits(page):
    shown = rows(page)
    assert ["failed after a wait", "122", "5m", "5m", "5m"] in shown
    assert ["ml", "failed after a wait", "122", "5m", "5m", "5m"] in shown
    assert ["still waiting", "1", "23h", "23h", "23h"] in shown
    assert ["up to 5m", "0", "105", "0"] in shown
    assert ["up to 1d", "0", "0", "1"] in shown


def test_a_queue_that_starves_is_in_the_plot_of_waits(page):
    plot = page.execute_script(PLOTS)["The longest wait by queue"]
    assert (LONG[:60] in plot["legend"], plot["top"], plot["reach"]) == (True, "25h", pytest.approx(23 / 25))


def test_every_reason_is_listed_in_words_by_its_rule(page):
    reasons = {reason: int(count) for reason, count, *_ in rows(page, "#reasons tbody tr")}
    assert (len(reasons), sum(reasons.values())) == (16, 123)
    assert (reasons["needs disk == ssd"], reasons["needs arch == arm"]) == (105, 3)
    assert "_" not in words(page)


def test_the_policys_strategy_is_named(page):
    assert "1d of virtual time, with the binpack strategy." in words(page)


def test_each_axis_fits_its_data(page):
    plots = page.execute_script(PLOTS)
    assert plots["Use of memory over time"]["top"] == "1.0%"
    assert min(plot["reach"] for plot in plots.values()) > 0.7


@pytest.mark.parametrize("size", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_it_fits_the_screen_and_its_plots_can_be_read(page, size):
    with screen(page, size):
        assert (
            page.execute_script("const all = document.documentElement; return all.scrollWidth - all.clientWidth") == 0
        )
        plots = page.execute_script(PLOTS).values()
        assert {(plot["smallest"] >= 12, plot["clear"]) for plot in plots} == {(True, True)}


@pytest.mark.parametrize(("size", "scheme"), [(DESKTOP, "light"), (PHONE, "dark")], ids=["desktop", "phone"])
def test_it_is_accessible(page, size, scheme):
    with screen(page, size, scheme):
        assert violations(page) == []


def test_resources_without_a_plot_are_counted(browser, tmp_path):
    resources = {f"r{number}": 1 for number in range(11)}
    browser.get(report(tmp_path, [node(resources=resources | {"idle": 1}), task("t", resources=resources)]))
    assert "Not plotted: 1 resource that no task used. Only in the table: 3 more resources" in words(browser)
    assert len(rows(browser, "#resources tbody tr")) == 12


def test_right_to_left_text_keeps_the_figures_after_it_in_place(browser, tmp_path):
    constraints = [{"attribute": "zone", "op": "==", "value": HEBREW}]
    others = [node(f"n{number}", labels={"zone": HEBREW}) for number in range(17)]
    browser.get(report(tmp_path, [node(), *others, task("t", resources={"cpu": 2}, constraints=constraints)]))
    name, figure = browser.execute_script(LEFT_EDGES, "#reasons td:last-child", [HEBREW, "17"])
    assert name < figure
