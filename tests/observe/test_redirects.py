"""Any worker leads to any cell."""

import json
import socket
import threading
import urllib.request
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlencode

import pytest
from aiohttp import web
from aiohttp.test_utils import make_mocked_request

from placement_worker.cli.connection import load_settings
from placement_worker.kafka.errors import SetupError
from placement_worker.kafka.ownership.shard_map import shard_of
from placement_worker.kafka.settings import WorkerSettings
from placement_worker.observe.observer import NotServingError
from placement_worker.observe.web import server
from tests.kafka.bed import Bed, node, request
from tests.observe.page import Page
from tests.observe.site import Site
from tests.observe.texts import HOSTILE
from tests.observe.tools import chromium
from tests.support.brokers import unique_prefix
from tests.support.waiting import wait_until
from tests.support.workers import Worker

NAMES = ["".join(HOSTILE.splitlines()) + f" {number}" for number in range(99)]  # a text box holds one line
CELLS = [next(name for name in NAMES if shard_of(name, 2) == shard) for shard in (0, 1)]
NOT_URLS = ["javascript:alert(1)", "//a", "http://a/\r\nX: y", "http://a\n", "http://u@a", "http://a?b", "http://a:0"]


def start_pair(stack, kafka, folder, *flags_of_second):
    """Two workers' sites, each with the `cell` that it holds."""
    bed, flags = Bed(kafka, unique_prefix()), ("--partitions", 2, "--http", "127.0.0.1:0")
    bed.create(2)
    workers = [
        stack.enter_context(Worker(kafka, bed.prefix, folder / f"{index}.log", *flags, *more))
        for index, more in enumerate(((), flags_of_second))
    ]
    for shard, cell in enumerate(CELLS):
        bed.tasks(node(cell=cell), request(f"task-{shard}", cell=cell), partition=shard)
    bed.decisions(2)
    sites = list(map(Site, workers))

    def shared_out():
        held = [site.json("/api/worker")["partitions"] for site in sites]
        return all([each["state"] for each in partitions] == ["serving"] for partitions in held) and held

    for site, worker, (status,) in zip(sites, workers, wait_until(shared_out, "a partition each"), strict=True):
        site.worker, site.cell, site.task = worker, CELLS[status["partition"]], f"task-{status['partition']}"
        site.prefix = bed.prefix
    return sites


@pytest.fixture(scope="module")
def pair(kafka, tmp_path_factory):
    with ExitStack() as stack:
        yield start_pair(stack, kafka, tmp_path_factory.mktemp("pair"))


@contextmanager
def load_balancer(sites):
    """Sends the requests for each path to the workers in turn."""
    turns = {}

    class Relay(BaseHTTPRequestHandler):
        def do_GET(self):
            path, _, query = self.path.partition("?")
            turns[path] = turns.get(path, -1) + 1
            answer = sites[turns[path] % len(sites)].request(path, **dict(parse_qsl(query)))
            self.send_response_only(answer.status)
            for name, value in answer.getheaders():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(answer.body)

    with ThreadingHTTPServer(("127.0.0.1", 0), Relay) as relay:
        threading.Thread(target=relay.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield SimpleNamespace(url=f"http://127.0.0.1:{relay.server_port}/")
        finally:
            relay.shutdown()


def test_each_route_redirects_to_the_owner_with_its_query(pair):
    for asked, owner in (pair, pair[::-1]):
        query = {"cell": owner.cell, "task": owner.task, "node": "n1"}
        for path in ("api/cell", "api/nodes", "api/node", "api/tasks", "api/task", "page/overview", "page/node"):
            answer = asked.request(f"/{path}", **query)
            assert (answer.status, answer.headers["Location"]) == (307, f"{owner.url}{path}?{urlencode(query)}")
        with urllib.request.urlopen(f"{asked.url}api/task?{urlencode(query)}", timeout=60) as followed:
            assert json.load(followed)["attempts"][0]["task"] == owner.task
        workers = asked.json("/api/workers")["workers"]
        assert {each["url"]: each["self"] for each in workers} == {asked.url: True, owner.url: False}


def test_a_request_that_came_by_the_owners_address_is_not_sent_round_again(pair):
    asked, owner = pair
    answer = asked.request("/api/cell", headers={"Host": f"127.0.0.1:{owner.port}"}, cell=owner.cell)
    assert answer.status == 503 and b"which leads here" in answer.body


def test_the_page_goes_to_the_owner_also_behind_a_load_balancer(pair):
    first, second = pair

    def shows(site):
        wait_until(lambda: browser.current_url.startswith(site.url), lambda: f"{site.url} in {browser.current_url}")
        wait_until(lambda: browser.find_elements("css selector", "#recent li"), "the page to load")
        assert browser.execute_script("return document.querySelector('#cell').value") == site.cell

    with chromium() as browser, load_balancer(pair) as balancer:
        Page(browser, balancer).open(cell=second.cell)
        shows(second)
        page = Page(browser, second)
        page.click(f"#workers a[href='{first.url}']")
        shows(first)
        assert page.find("#cell-name").is_displayed()
        browser.execute_script("document.querySelector('#cell-name').value = arguments[0]", second.cell)
        page.find("#cell-name").send_keys("\n")
        shows(second)
        assert [entry for entry in browser.get_log("browser") if entry["source"] != "network"] == []


@pytest.mark.long
def test_an_owner_that_advertises_nothing_is_explained_and_a_move_makes_no_loop(kafka, tmp_path):
    with ExitStack() as stack:
        asked, silent = start_pair(stack, kafka, tmp_path, "--advertise-url", "off")
        assert "advertises no address" in asked.json("/api/cell", 503, cell=silent.cell)["error"]
        assert silent.request("/api/cell", cell=asked.cell).status == 307
        asked.worker.process.terminate()

        def taken_over():
            answer = silent.request("/api/cell", cell=asked.cell)
            assert answer.status in (200, 503) or answer.headers["Location"].startswith(asked.url)
            return answer.status == 200

        wait_until(taken_over, "the cell to move", interval=0.01)


@pytest.mark.long
def test_nothing_is_redirected_during_a_rebalance(kafka, tmp_path):
    with ExitStack() as stack:
        asked, owner = start_pair(stack, kafka, tmp_path, "--session-timeout", "5m")
        owner.worker.freeze()  # the rebalance that a third worker starts now waits for it
        stack.enter_context(Worker(kafka, asked.prefix, tmp_path / "third.log"))
        wait_until(lambda: b"It is moving" in asked.request("/api/cell", cell=owner.cell).body, "a refusal", 40)
        assert asked.json("/api/workers") == {"workers": []}


@pytest.mark.parametrize("text", [*NOT_URLS, "http://0.0.0.0:80", "http://own/"])
def test_a_url_from_the_group_is_not_trusted(text):
    from placement_worker.observe.web.directory import Directory, ElsewhereError

    directory = Directory(SimpleNamespace(owners=lambda: {0: text, 1: "HTTPS://b/W1"}, advertise=lambda _: None))
    directory.advertise("http://own/")
    asked = make_mocked_request("GET", "/api/cell?cell=%26+%0A", headers={"Host": "localhost"})
    with pytest.raises(NotServingError, match="It is moving, or its owner advertises"):
        directory.location(ElsewhereError("a", 0), asked)
    assert directory.location(ElsewhereError("b", 1), asked) == "https://b/W1/api/cell?cell=%26+%0A"


@pytest.mark.parametrize("text", NOT_URLS[:3])
def test_the_setting_is_checked(text):
    with pytest.raises(SetupError, match=r"(?s)--advertise-url.*expected http://HOST:PORT"):
        load_settings(WorkerSettings, {"advertise_url": text}, {})


async def test_a_wildcard_address_advertises_the_hosts_name(monkeypatch):
    async def listen_on_nothing(*_):
        return "0.0.0.0"

    monkeypatch.setattr(server, "_listen", listen_on_nothing)
    monkeypatch.setattr(web.AppRunner, "addresses", [("0.0.0.0", 8123)])
    monkeypatch.setattr(socket, "gethostname", lambda: "Worker-7")
    for setting, url in (("auto", "http://worker-7:8123/"), ("off", None), ("https://a/b", "https://a/b/")):
        async with server.serving(web.Application(), "0.0.0.0:8123", setting) as advertised:
            assert advertised == url
