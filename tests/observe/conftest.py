import pytest

from tests.kafka.bed import Bed, node, request
from tests.observe.page import Page
from tests.observe.site import Site
from tests.observe.texts import HOSTILE, HOSTILE_QUEUE
from tests.observe.tools import chromium
from tests.support.brokers import unique_prefix
from tests.support.waiting import wait_until
from tests.support.workers import Worker


@pytest.fixture(scope="session")
def site(kafka, tmp_path_factory):
    """One worker with two cells: an ordinary one, and one where every text that a user chooses is `HOSTILE`."""
    bed, log = Bed(kafka, unique_prefix()), tmp_path_factory.mktemp("site") / "worker.log"
    with Worker(kafka, bed.prefix, log, "--partitions", 1, "--http", "127.0.0.1:0") as worker:
        hostile = {"cell": HOSTILE, "resources": {HOSTILE: 1}, "job": HOSTILE}
        bed.tasks(
            *({"type": "policy.update", "cell": cell, "timeout": 0} for cell in ("default", HOSTILE)),
            *(node(f"n{number}", 4, zone="ab"[number % 2]) for number in range(6)),
            node("n6", 4, zone="b", state="down"),
            request("full", 4),
            request("half", 2),
            *(request(f"big-{number}", 9) for number in range(3)),
            request("picky", constraints=[{"attribute": "disk", "op": "==", "value": "ssd"}]),
            node(HOSTILE, cell=HOSTILE, zone=HOSTILE, labels={HOSTILE: HOSTILE}, resources={HOSTILE: 1}),
            request(HOSTILE, **hostile),
            request(HOSTILE + "2", **hostile),
            request("bad", cell=HOSTILE, **{HOSTILE: 1}),
        )
        site = Site(worker)
        site.bed = bed
        bed.decisions(at_least=9)
        wait_until(lambda: site.request("/readyz").status == 200, "the worker to be ready")
        yield site


@pytest.fixture(scope="session")
def teams(site):
    """A cell of `site` with 1,000 queues. `serve` has reclaimed `sweep-2`, and `capped` waits at a limit."""
    queues = {f"users/u{number:03}": {} for number in range(996)}
    queues |= {"research": {"guarantee": {"cpu": 4}}, "product": {"guarantee": {"cpu": 4}}, "*": {"limit": {"cpu": 0}}}
    site.bed.tasks(
        {"type": "policy.update", "cell": "teams", "timeout": 0, "reclaim_after": 0, "queues": queues},
        node("t1", 10, cell="teams"),
        *(
            request(f"sweep-{n}", cpu, cell="teams", queue="research", preemptible=True)
            for n, cpu in enumerate((3, 3, 4))
        ),
    )
    wait_until(lambda: b'"placed":3' in site.request("/api/cell", cell="teams").body, "the sweeps")
    site.bed.tasks(
        request("serve", 4, cell="teams", queue="product"), request("capped", cell="teams", queue=HOSTILE_QUEUE)
    )
    wait_until(lambda: b'"placed":3,"waiting":1' in site.request("/api/cell", cell="teams").body, "the reclaim")
    wait_until(lambda: b'"placed"' in site.request("/api/task", cell="teams", task="serve").body, "the reclaim")
    return "teams"


@pytest.fixture(scope="session")
def batch_site(kafka, tmp_path_factory):
    """A worker of its own, where `large` waits for `running` to end, and a gang has room for one of two members."""
    bed, log = Bed(kafka, unique_prefix()), tmp_path_factory.mktemp("batch-site") / "worker.log"
    with Worker(kafka, bed.prefix, log, "--partitions", 1, "--http", "127.0.0.1:0") as worker:
        gang = {"name": "g", "size": 2, "within": "zone"}
        bed.tasks(
            {"type": "policy.update", "timeout": 0},
            node("n1", 4, zone="a"),
            node("n2", resources={"gpu": 1}, zone="b"),
            request("running", 3, max_runtime="3d"),
            request("large", 4, reserve_after="1ms"),
            *(request(f"w{number}", resources={"gpu": 1}, gang=gang) for number in range(2)),
        )
        site = Site(worker)
        site.bed = bed
        bed.decisions(at_least=4)
        wait_until(lambda: b'"reserved":"n1"' in site.request("/api/task", task="large").body, "the reservation")
        yield site


@pytest.fixture(scope="session")
def browser():
    with chromium() as browser:
        yield browser


def _page(browser, site):
    yield Page(browser, site)
    browser.get("about:blank")
    assert [entry for entry in browser.get_log("browser") if entry["source"] != "network"] == []


@pytest.fixture
def page(browser, site):
    yield from _page(browser, site)


@pytest.fixture(scope="session")
def spare_site(kafka, tmp_path_factory):
    """A worker in which each test makes a cell of its own, as large as it likes."""
    bed, log = Bed(kafka, unique_prefix()), tmp_path_factory.mktemp("spare-site") / "worker.log"
    with Worker(kafka, bed.prefix, log, "--partitions", 1, "--http", "127.0.0.1:0", "--policy", "timeout=0") as worker:
        site = Site(worker)
        site.bed = bed
        wait_until(lambda: site.request("/readyz").status == 200, "the worker to be ready")
        yield site


@pytest.fixture
def own(browser, spare_site, request):
    """The page of a new cell."""
    for page in _page(browser, spare_site):
        page.cell = request.node.name
        yield page
