"""The page while the cell changes under its reader."""

from selenium.webdriver import Keys

from tests.kafka.bed import node, release, request


def test_an_open_panel_follows_its_task_and_keeps_the_focus(own):
    own.start(node(cpu=1), request("first"), request("second", job="j"))
    own.search("second")
    own.shows("#details", "secondwaiting")
    own.press(Keys.TAB)
    focused = own.focused
    assert focused.text == "j"
    own.send(release("first"))
    own.shows("#details", "secondplaced", "noden1")
    assert own.focused == focused


def test_a_tooltip_follows_its_node_and_gives_the_usage(own):
    own.start(node(cpu=4), request("first"))
    own.point_at_first_node().perform()
    own.shows("#tip", "1 task")
    own.send(request("second"))
    own.shows("#tip", "2 tasks", "weighted usage 50%")


def test_a_paused_map_opens_the_node_that_it_drew(own, spare_site):
    own.start(node("m"), node("z"))
    own.click("#pause")
    own.shows("#status", "paused")
    own.send(node("a"))
    own.wait(lambda: spare_site.json("/api/cell", cell=own.cell)["nodes"] == 3, "the node to join")
    own.point_at_first_node().click().perform()
    own.shows("#details", "ready")
    assert own.find("#details .title, #details h3").text.split() == ["m", "ready"]


def test_the_map_takes_the_keyboard_and_its_cursor_stays_on_a_node(own):
    own.start(*(node(name, zone=name[0]) for name in ("a1", "a2", "b1", "b2")))
    own.run("document.querySelector('#resource').focus()")
    own.press(Keys.TAB)
    assert own.focused == own.find("#map")
    own.press(Keys.ARROW_RIGHT)
    own.shows("#spoken", "a2, ready, 0% used")
    own.press(Keys.PAGE_DOWN)
    own.shows("#tip", "b1ready")
    own.send(node("a0", zone="a"))
    own.shows("#nodes", "5")
    own.press(Keys.ENTER)
    own.shows("#details", "b1ready")
    own.press(Keys.ESCAPE, Keys.END)
    own.shows("#spoken", "b2")


def test_a_recent_decision_keeps_the_focus_even_when_it_is_no_longer_recent(own):
    own.start(node(), request("first"))
    own.shows("#recent", "first")
    own.run("document.querySelector('#recent button').focus()")
    focused = own.focused
    own.send(*(request(f"later-{number}") for number in range(45)))
    own.shows("#recent", "later-44")
    assert own.focused == focused
    own.press(Keys.ENTER)
    own.shows("#details", "firstplaced")
    own.press(Keys.ESCAPE)
    assert own.focused == focused


def test_a_task_that_has_ended_says_how(own):
    own.start(node(cpu=2), node("n2", 2), request("huge", 9, max_rounds=1), request("done", 2), request("lost", 2))
    own.shows("#placed", "2")
    own.send(release("done"), node("n2", 2, state="down"))
    own.search("huge")
    own.shows("#details", "hugefailed", "Attempt 0 failed (max rounds exceeded)", "lack cpu")
    own.shows("#recent", "releaseddone", "evictedlost")
    own.search("done")
    own.shows("#details", "donereleased", "on n1")
    own.search("lost")
    own.shows("#details", "lostevicted", "(node down)", "on n2")


def test_a_search_while_the_worker_is_down_says_so_and_is_answered_later(own):
    own.start(node(), request("web"))
    own.browser.execute_cdp_cmd("Network.enable", {})
    own.browser.execute_cdp_cmd("Network.setBlockedURLs", {"urls": ["*"]})
    try:
        own.search("web")
        own.shows("#details", "The worker doesn't answer")
        assert "fetch" not in own.texts("body")[0]
    finally:
        own.browser.execute_cdp_cmd("Network.setBlockedURLs", {"urls": []})
        own.browser.execute_cdp_cmd("Network.disable", {})
    own.shows("#details", "webplaced")
    assert "doesn't answer" not in own.texts("#details")[0]
