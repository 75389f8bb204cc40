"""The page's lists, and finding things."""

from urllib.parse import parse_qsl, urlsplit

from benchmarks import page as benchmark
from tests.kafka.bed import node, request

IDS = "#list tbody td:first-child"


def needing(attribute, value):
    return {"constraints": [{"attribute": attribute, "op": "==", "value": value}]}


def test_among_400_nodes_the_fullest_is_named_and_any_can_be_found(own):
    sizes = {"cpu": 10, "memory": 100}
    own.start(
        *(node(f"n{number:03}", resources=sizes, labels={"rack": f"r{number // 2}x"}) for number in range(400)),
        node("n007", resources=sizes, state="cordoned"),
        request("a", resources={"cpu": 9, "memory": 70}, **needing("node", "n321")),
        request("b", resources={"cpu": 1, "memory": 90}, **needing("node", "n123")),
    )
    own.shows("#fullest", "n321 80%n123 50%")
    own.click("#views [value=nodes]")
    own.shows("#list-range", "1 to 50 of 400")
    assert own.texts("#list tbody tr")[:2] == ["n321ready180%90%70%", "n123ready150%10%90%"]
    for order, first in [("resource:memory", "n123"), ("state", "n007"), ("node", "n000"), ("node", "n399")]:
        own.click(f"#list th [value='{order}']")
        own.shows(IDS, first)
    assert own.texts("[aria-sort=descending]") == ["Node"]
    own.click("#list-on")
    own.shows(IDS, "n349")
    own.find("[data-view=nodes] input").send_keys("RACK=r160x ready ")
    own.lists(IDS, ["n321", "n320"])
    own.click("#list td button")
    own.shows("#details", "n321ready", "weighted usage 80%")


def test_all_of_a_nodes_tasks_can_be_seen(own):
    own.start(node(), *(request(f"t{number:03}") for number in range(120)))
    own.shows("#placed", "120")
    own.search("n1")
    seen = []
    for part in ("1 to 50", "51 to 100", "101 to 120"):
        own.shows("#tasks-range", f"{part} of 120")
        seen += own.texts("#details td button")
        own.click("#tasks-on")
    assert seen == [f"t{number:03}" for number in range(120)]


def test_jobs_lead_to_their_tasks_and_a_link_to_the_same_view(own):
    train = (request(f"train-{number}", 2, job="train") for number in range(3))
    own.start(node(cpu=4), *train, *(request(f"t{n}", 0, job=f"job-{n:02}") for n in range(60)), view="jobs")
    own.shows("#list-range", "1 to 50 of 61")
    own.find("[data-view=jobs] input").send_keys("RAI")
    own.lists(IDS, ["train"])
    assert own.texts("#list td")[1:5] == ["2", "1", "0", "1"]
    own.click("#list td button")
    own.shows("#details", "trainjob", "train-2waiting", "short of cpu", "train-0placedn1")
    own.click("#details td button")
    own.shows("#details", "train-2waiting", "Nodes left")
    own.click("#back")
    own.shows("#details", "trainjob")
    own.browser.refresh()
    own.shows("#details", "trainjob")
    own.shows("#list-range", "of 61")


def test_tasks_wait_for_their_own_rule(own):
    rules = {"ssd": needing("disk", "ssd"), "arm": needing("arch", "arm")}
    own.start(node(), *(request(f"{job}-{n}", job=job, **rule) for job, rule in rules.items() for n in range(3)))
    own.shows("#reasons", "needs disk == ssd3", "needs arch == arm3")
    own.click("#views [value=waiting]")
    own.lists("#list td b", ["needs disk == ssd"] * 3 + ["needs arch == arm"] * 3)
    own.find("[name=job]").send_keys("arm ")
    own.lists(IDS, ["arm-0", "arm-1", "arm-2"])


def test_a_pasted_id_is_found_and_so_is_all_that_shares_it(own):
    own.start(node("twin"), request("twin", job="twin"), request("spaced "))
    own.search("twin ")
    own.shows("#details", "twinplaced")
    assert own.texts("#details p.chips button") == ["a node", "a job"]
    own.click("#details p.chips button")
    own.shows("#details", "twinready", "a task")
    own.search("spaced ")
    own.shows("#details", "spaced placed")
    own.search("nobody")
    own.shows("#details", "No task, node, job or queue")


def test_the_benchmark_asks_what_the_page_does(page):
    def shape(path, query):
        return path, tuple(sorted(query))

    for view in benchmark.VIEWS:
        page.open(cell="default", view=view, kind="job", id="j")
        page.shows("#details", "None of its tasks")
        page.wait(lambda: page.texts("#list-range") != [""], "the list")
        fetches = "performance.getEntriesByType('resource').filter((one) => one.initiatorType === 'fetch')"
        urls = map(urlsplit, page.run(f"return {fetches}.map((one) => one.name)"))
        asked = {shape(url.path, dict(parse_qsl(url.query, keep_blank_values=True))) for url in urls}
        assert asked == {shape(*each) for each in benchmark.requests(view, "j", "", with_cells=True)}
