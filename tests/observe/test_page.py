"""The live page in headless Chromium."""

from datetime import datetime

from tests.kafka.bed import node, request
from tests.observe.page import Page
from tests.observe.texts import HOSTILE, HOSTILE_AS_SHOWN, HOSTILE_QUEUE_AS_SHOWN


def test_it_shows_the_largest_cell_with_nothing_from_outside(page, site):
    page.open()
    page.shows("#map", "a3 nodes · 33%", "b4 nodes · 17%")
    page.shows("#reasons", "short of cpu3", "needs disk == ssd1")
    page.shows("#recent", "assignedhalf → n1")
    page.shows("#totals", "1 down", "6 of 24")
    page.shows("#status", "live")
    assert page.colour_of_first_node(0) != page.colour_of_first_node(1)
    fetched = page.browser.execute_script("return performance.getEntriesByType('resource').map((one) => one.name)")
    assert fetched and all(url.startswith(site.url) for url in fetched)

    page.find("#query").send_keys("picky\n")
    page.shows("#details", "waiting", "disk == ssd60")
    page.click("#close")
    page.point_at_first_node().click().perform()
    page.shows("#details", "n0", "full")


def test_it_follows_the_worker_without_a_reload(page, site):
    page.open(cell="later")
    page.shows("#notices", "there is no cell 'later'")
    site.bed.tasks(request("t", cell="later"))
    page.shows("#reasons", "no nodes")
    page.shows("#map", "no nodes yet")
    site.bed.tasks(node(cell="later"))
    page.shows("#reasons", "Nothing is waiting")
    page.shows("#map", "no zone1 node")


def test_users_text_stays_text(page):
    page.open(cell=HOSTILE, resource=HOSTILE)
    for selector in ("#cell", "#resource", "#resources", "#map", "#reasons", "#recent"):
        page.shows(selector, HOSTILE_AS_SHOWN)
    page.shows("#recent", "rejected")
    page.point_at_first_node().perform()
    page.shows("#tip", HOSTILE_AS_SHOWN)
    page.click("#reasons button")
    page.shows("#details", HOSTILE_AS_SHOWN + "2waiting")
    page.click("#details button[data-kind=node]")
    page.shows("#details", f"{HOSTILE_AS_SHOWN}={HOSTILE_AS_SHOWN}")
    page.click("#close")
    for view in ("nodes", "jobs", "waiting"):
        page.click(f"#views [value={view}]")
        page.shows("#list tbody", HOSTILE_AS_SHOWN)
        assert page.run("return document.images.length") == 1
    page.click("#list button[data-kind=job]")
    page.shows("#details", f"{HOSTILE_AS_SHOWN}job")
    assert page.browser.execute_script("return [document.images.length, document.scripts.length]") == [1, 1]


def test_a_thousand_queues_are_paged_and_filtered_and_fit_a_phone(page, teams):
    page.open(cell=teams)
    page.shows("#queues", HOSTILE_QUEUE_AS_SHOWN, "research4\u20136250\u2013")
    page.shows("#queues-range", "1 to 50 of 1,000")
    page.click("#queues-on")
    page.shows("#queues-range", "51 to 100 of 1,000")
    page.find("#queue-filter").send_keys("U99")
    page.shows("#queues-range", "1 to 6 of 6")
    page.open(cell=teams)
    page.shows("#queues-range", "1 to 50")
    page.click("#queues-waiting")
    page.shows("#queues-range", "1 to 1 of 1")
    phone = {"width": 360, "height": 700, "deviceScaleFactor": 1, "mobile": False}
    page.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
    try:
        overflow = "const one = document.querySelector(arguments[0]); return one.scrollWidth - one.clientWidth"
        assert [page.browser.execute_script(overflow, part) for part in ("#queues-card", "#queues")] == [0, 0]
    finally:
        page.browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
    page.open(cell="default")
    page.shows("#reasons", "short of cpu")
    assert not page.find("#queues-card").is_displayed()


def test_it_says_which_queue_holds_a_task_back_and_who_reclaimed_one(page, teams):
    page.open(cell=teams)
    page.shows("#reasons", "its queue is at a limit")
    page.shows("#recent", "sweep-2 reclaimed by serve on t1 Queue research had borrowed")
    page.click("#reasons button")
    page.shows("#details", f"held back by{HOSTILE_QUEUE_AS_SHOWN}, on cpu", "its limit of 0", "reclaims from")
    page.click("#details button[data-kind=queue]")
    page.shows("#details", f"{HOSTILE_QUEUE_AS_SHOWN}queue", "waiting1", "cpu\u2013000")
    page.click("#close")
    page.find("#query").send_keys("sweep-2\n")
    page.shows("#details", "sweep-2reclaimed", "on t1, by serve.", "queue product, which is within its guarantee")
    assert page.browser.execute_script("return [document.images.length, document.scripts.length]") == [1, 1]


def test_it_shows_when_tasks_end_and_start_and_how_near_a_gang_came(browser, batch_site):
    end = batch_site.json("/api/task", task="running")["attempts"][0]["ends_by"]
    local = datetime.fromisoformat(end).astimezone()
    shown = (f"{local.day} {local:%b}", f"{local:%Y, %H:%M:%S}")  # apart, since browsers differ on "Sep" and "Sept"
    page = Page(browser, batch_site)
    for task, texts in {
        "running": (f"must end by{shown[0]}", shown[1]),
        "w0": ("gang's best try1 of 2 members, in b",),
        "large": (f"expected start{shown[0]}", shown[1]),
    }.items():
        page.open()
        page.shows("#reasons", "short of cpu")
        page.find("#query").send_keys(f"{task}\n")
        page.shows("#details", *texts)
    page.click("#details button[data-kind=node]")
    page.shows("#details", "Must end by", *shown)
    assert [entry for entry in browser.get_log("browser") if entry["source"] != "network"] == []


def test_it_shows_labels_updates_and_the_health_of_nodes(page, site):
    cell = {"cell": "health"}
    apart = [{"match": [], "max": 0, "mutual": True}]
    site.bed.tasks(
        node(resources={"cpu": 4, "gpu": 2}, bad_gpus=[1], **cell),
        request("alone", neighbors=apart, **cell),
        request("second", **cell),
    )
    page.open(**cell)
    page.shows("#reasons", "shunned by placed tasks")
    site.bed.tasks(
        {"type": "task.update", "task": "alone", "labels": {HOSTILE: HOSTILE}, **cell},
        {"type": "node.update", "node": "n1", "lease": 1, **cell},
    )
    page.shows("#recent", "updatedalone labels", "silentnode n1")
    page.shows("#nodes-note", "1 silent")
    page.find("#query").send_keys("alone\n")
    page.shows("#details", f"{HOSTILE_AS_SHOWN}={HOSTILE_AS_SHOWN}", "updatedlabels")
    page.click("#details button[data-kind=node]")
    page.shows("#details", "n1silent", "own stateready", "lease1s", "0%bad", "bad GPUs1")
    site.bed.tasks({"type": "policy.update", "lease_grace": "1ms", **cell})
    page.shows("#nodes-note", "1 lost")
    assert page.browser.execute_script("return [document.images.length, document.scripts.length]") == [1, 1]


def test_it_shows_advice_and_what_blocks_a_drain(page, site):
    cell = {"cell": "drain"}
    site.bed.tasks(node("n1", **cell), request("web", **cell), request(HOSTILE, movable=False, **cell))
    page.open(**cell)
    page.shows("#placed", "2")
    site.bed.tasks(node("n2", **cell), {"type": "move.request", "task": "web", "reason": HOSTILE, **cell})
    page.shows("#recent", f"moveweb from n1 to n2 {HOSTILE_AS_SHOWN}")
    site.bed.tasks(node("n1", state="draining", **cell), node("n3", state="draining", **cell))
    page.shows("#recent", "drainednode n3")
    page.shows("#totals", "2 draining", "1 disrupted")
    assert "cordoned" not in page.find("#nodes-note").text
    page.find("#query").send_keys("web\n")
    page.shows("#details", "advised to move ton2")
    page.click("#details button[data-kind=node]")
    page.shows("#details", "n1draining", "The drain waits for", f"{HOSTILE_AS_SHOWN}0It is not movable")
    blockers = site.json("/api/node", node="n1", **cell)["blockers"]
    assert [(each["task"], each["reason"]) for each in blockers] == [("web", "advised"), (HOSTILE, "not_movable")]
    assert page.browser.execute_script("return [document.images.length, document.scripts.length]") == [1, 1]
