"""What an open page costs a worker that is placing as fast as it can."""

import itertools
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from urllib.parse import urlencode

import msgspec

from benchmarks import services, workloads
from benchmarks.bench import Bench
from benchmarks.figures import Figure, Target, expect, number
from benchmarks.processes import HOST
from benchmarks.traffic import PATIENCE_SECONDS
from placement_worker.devbroker import free_port

PLACED = 280_000
WAITING = 20_000
TURNOVER = 80_000  # releases in a measurement, and as many requests
POLL_SECONDS = 1.0  # this and the next are those of page.js
POLLS_A_CELL_LIST = 5

Query = dict[str, str | int]

VIEWS: dict[str, Query] = {
    "nodes": {"find": "rack", "order": "usage", "descending": 1, "offset": 0},
    "jobs": {"find": "", "offset": 0},
    "waiting": {"job": "", "queue": "", "offset": 0},
}


def requests(view: str, job: str, layout: str, with_cells: bool) -> list[tuple[str, Query]]:
    """What the page asks in one poll, with this view and the job's panel open. A test holds it to the real page."""
    cell: Query = {"cell": "default"}
    cells: list[tuple[str, Query]] = [("/api/cells", {"limit": 1000}), ("/api/workers", {})]
    return [
        *(cells if with_cells else ()),
        ("/api/worker", {}),
        ("/page/overview", cell | {"layout": layout}),
        (f"/page/{view}", cell | VIEWS[view]),
        ("/page/details", cell | {"kind": "job", "id": job, "offset": 0}),
    ]


class _Page:
    def __init__(self, port: int, job: str) -> None:
        self._port, self._job, self._layout = port, job, ""
        self.polls = 0

    def get(self, path: str, query: Query) -> bytes:
        with closing(HTTPConnection(HOST, self._port, timeout=PATIENCE_SECONDS)) as connection:
            connection.request("GET", f"{path}?{urlencode(query)}")
            response = connection.getresponse()
            expect(f"the status of {path}", response.status, 200)
            return response.read()

    def seconds(self, view: str) -> float:
        start = time.perf_counter()
        self.get(f"/page/{view}", VIEWS[view])
        return time.perf_counter() - start

    @contextmanager
    def opened(self, view: str) -> Iterator[None]:
        closed = threading.Event()

        def poll() -> None:
            for turn in itertools.count():
                for path, query in requests(view, self._job, self._layout, turn % POLLS_A_CELL_LIST == 0):
                    body = self.get(path, query)
                    if path == "/page/overview":
                        self._layout = msgspec.json.decode(body)["layout"]
                self.polls += 1
                if closed.wait(POLL_SECONDS):
                    return

        with ThreadPoolExecutor(1) as pool:
            polling = pool.submit(poll)
            try:
                yield
            finally:
                closed.set()
            polling.result()


def while_open(bench: Bench) -> Iterator[Figure]:
    placed, waiting, turnover = bench.size(PLACED), bench.size(WAITING), bench.size(TURNOVER)
    port, starts = free_port(), itertools.count(0, turnover)
    # No wait ends and no node is reserved meanwhile, so that every measurement meets the same cell.
    setup = [workloads.event("policy.update", timeout=0, reserve_after="30d"), *workloads.nodes(bench.nodes)]
    with services.watched_worker(bench, setup, http=f"{HOST}:{port}") as service:
        traffic, page = service.traffic, _Page(port, "waiting-0")
        queue = [
            workloads.request(
                f"waiting-{index}", job=f"waiting-{index // workloads.JOB_SIZE}", resources=workloads.cpus(65)
            )
            for index in range(waiting)
        ]
        expect("assignments", traffic.drain(workloads.uniform(0, placed) + queue)[1], placed)
        view = max(VIEWS, key=page.seconds)

        def rate(events: list[bytes]) -> float:
            seconds, assigned = traffic.drain(events)
            expect("assignments", assigned, turnover)
            return turnover / seconds

        def watched() -> float:
            events = _turnover(next(starts), turnover, placed)
            with page.opened(view):
                return rate(events)

        rate(_turnover(next(starts), turnover, placed))  # the first releases are not like the later ones
        rates = bench.medians(watched=watched, alone=lambda: rate(_turnover(next(starts), turnover, placed)))
    yield Figure(
        f"Placing with the page open, on {bench.nodes:,} nodes with {placed + waiting:,} tasks",
        rates["alone"] / rates["watched"],
        "× as long",
        Target("at most", 1.1),
        f"{number(rates['watched'])} against {number(rates['alone'])} tasks/s; {page.polls} polls of the {view} view",
    )


def _turnover(start: int, count: int, placed: int) -> list[bytes]:
    """The oldest tasks end and new ones come, a job at a time."""
    events = []
    for first in range(start, start + count, workloads.JOB_SIZE):
        last = min(first + workloads.JOB_SIZE, start + count)
        ended = (msgspec.json.decode(request)["task"] for request in workloads.uniform(first, last))
        events += [workloads.event("task.release", task=task) for task in ended]
        events += workloads.uniform(placed + first, placed + last)
    return events
