"""The live page, as its reader sees it."""

from urllib.parse import urlencode

from selenium.webdriver import ActionChains

from tests.support.waiting import wait_until


class Page:
    def __init__(self, browser, site):
        self.browser, self._site = browser, site
        self.cell = None

    def send(self, *events):
        self._site.bed.tasks(*({**event, "cell": self.cell} for event in events))

    def start(self, *events, **chosen):
        """Opens `cell` once the worker has taken in these events: a poll that is too early costs a second."""
        self.send(*events, {"type": "policy.update", "strategy": "binpack"})
        self.wait(lambda: b'"binpack"' in self._site.request("/api/cell", cell=self.cell).body, "the events")
        self.open(cell=self.cell, **chosen)
        self.shows("#placed-note", "binpack")

    def open(self, **chosen):
        self.browser.get("about:blank")
        self.browser.get(f"{self._site.url}#{urlencode(chosen)}")

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def click(self, selector):
        """In one step, as the page may replace the element at any moment."""
        self.browser.execute_script("document.querySelector(arguments[0]).click()", selector)

    def shows(self, selector, *texts):
        def text():
            return self.browser.execute_script(
                "return document.querySelector(arguments[0])?.textContent ?? ''", selector
            )

        self.wait(lambda: all(one in text() for one in texts), lambda: f"{texts} in {selector}, not {text()!r}")

    def wait(self, condition, what):
        return wait_until(condition, what, interval=0.03)

    def run(self, script, *arguments):
        return self.browser.execute_script(script, *arguments)

    def texts(self, selector):
        return self.run("return [...document.querySelectorAll(arguments[0])].map((one) => one.textContent)", selector)

    def lists(self, selector, wanted):
        self.wait(lambda: self.texts(selector) == wanted, lambda: f"{wanted} in {selector}: {self.texts(selector)}")

    def search(self, text):
        self.run("document.querySelector('#details').close(); document.querySelector('#query').value = ''")
        self.find("#query").send_keys(f"{text}\n")

    def press(self, *keys):
        ActionChains(self.browser, duration=0).send_keys(*keys).perform()

    @property
    def focused(self):
        return self.browser.switch_to.active_element

    def point_at_first_node(self):
        canvas = self.find("canvas")
        offsets = (8 - canvas.size[side] // 2 for side in ("width", "height"))
        return ActionChains(self.browser, duration=0).move_to_element_with_offset(canvas, *offsets)

    def colour_of_first_node(self, zone):
        script = "return [...document.querySelectorAll('canvas')[arguments[0]].getContext('2d')"
        return self.browser.execute_script(script + ".getImageData(8, 8, 1, 1).data]", zone)
