"""What each page takes for granted: servers, files and the state of a cell. A page with no scene gets a worker."""

import gzip
import json
import shutil
import time

import pytest

from tests.kubernetes import objects
from tests.manual import samples
from tests.observe.collector import collector
from tests.support.brokers import Cluster, require_kafka, small_broker
from tests.support.waiting import wait_until

SCENES = {}


def scene(page):
    def register(function):
        SCENES[page] = function
        return function

    return register


def with_a_worker(stage):
    stage.start_worker("--partitions", 1)


def node(name, **resources):
    return {"type": "node.update", "node": name, "resources": resources}


def request(task, resources, **fields):
    return {"type": "task.request", "task": task, "resources": resources, **fields}


def adopt(task, on, **fields):
    return {"type": "task.adopt", "task": task, "node": on, "resources": {"cpu": 1}, **fields}


def port(address):
    return address.rpartition(":")[2]


def require_program(name):
    if not shutil.which(name):
        pytest.skip(f"NOT TESTED: this page needs {name}")


def small_kubernetes(stage):
    """Four nodes, of which n4 has the most room: 2 cpu."""
    cluster = stage.start_kubernetes()
    for number, used in enumerate([3, 3, 3, 2], 1):
        cluster.create(objects.node(f"n{number}"), objects.foreign(f"web-{number}", f"n{number}", used))
    return cluster


@scene("README.md")
def readme(stage):
    small_kubernetes(stage)
    stage.replacements["kafka-1:9092"] = stage.kafka


@scene("docs/tutorial.md")
def tutorial(stage):
    """A second broker would cost `make test` too much. The scene of deployment.md has the real `make run`."""
    stage.replacements["^make run$"] = "placement-worker run --partitions 1"
    stage.exits["placement-worker explain db"] = 3


@scene("docs/production.md")
def production(stage):
    require_program("jq")
    stage.kafka = stage.enter_context(Cluster(require_kafka(), stage.root / "brokers")).address
    stage.replacements["kafka-1:9092,kafka-2:9092,kafka-3:9092"] = stage.kafka
    stage.replacements["127.0.0.1:8081"] = stage.new_address()
    stage.replacements["prefix 'placement'"] = f"prefix '{stage.prefix}'"
    stage.exits["placement-worker nodes"] = 2
    stage.exits["grep -c"] = 1  # it found none


@scene("docs/everyday.md")
def everyday(stage):
    with_a_worker(stage)
    stage.exits["placement-worker explain train-1"] = 3

    def a_day():
        web = [request(f"web-{n}", {"cpu": 2}, job="web") for n in range(2)]
        stage.send(node("n1", cpu=8), node("n2", cpu=8, gpu=4), node("n3", cpu=8), *web, wait=True)
        stage.send(request("train-0", {"cpu": 2, "gpu": 4}, job="train"), wait=True)
        stage.send({"type": "node.update", "node": "n3", "state": "down"}, wait=True)
        stage.send(request("web-1", {"cpu": 2}, job="web", attempt=1), wait=True)
        stage.send({"type": "task.release", "task": "web-1", "attempt": 0}, wait=True)
        stage.send(request("web-0", {"cpu": 4}, job="web"))
        stage.send(request("train-1", {"cpu": 2, "gpu": 4}, job="train", timeout="1h"))

    stage.cues["placement-worker status"] = a_day


@scene("docs/batch.md")
def batch(stage):
    with_a_worker(stage)
    stage.exits["placement-worker explain train-0"] = 3


@scene("docs/cli.md")
def cli(stage):
    with_a_worker(stage)
    stage.exits["placement-worker explain --cell tour big    #"] = 3
    stage.cues["placement-worker release --cell tour --job"] = lambda: wait_until(
        lambda: stage.shell.run("placement-worker explain --cell tour train-2")[0] in (0, 3), "the job to arrive"
    )


@scene("docs/client.md")
def client(stage):
    require_program("kcat")
    with_a_worker(stage)
    stage.replacements["(kcat .* -C )"] = r"\1-u "  # on a terminal it doesn't buffer either


@scene("docs/deployment.md")
def deployment(stage):
    stage.start_kubernetes()
    stage.replacements = {
        "--kafka-port 9192": f"--kafka-port {port(stage.new_address())}",
        "--http-port 8180": f"--http-port {port(stage.http)}",
        "--data /tmp/kafka": "--data kafka",
        "--port 9092": f"--port {port(stage.new_address())}",
    }


@scene("docs/failover.md")
def failover(stage):
    require_program("jq")
    stage.start_worker()
    stage.start_worker()


@scene("docs/importing.md")
@scene("docs/simulate.md")
def traces(stage):
    for name, text in samples.TRACES.items():
        stage.write(name, text)
    (stage.folder / "log.swf.gz").write_bytes(gzip.compress(samples.SWF.encode()))
    stage.env["OPENB"] = str(stage.folder)


@scene("docs/kubernetes.md")
def kubernetes(stage):
    with_a_worker(stage)
    cluster = small_kubernetes(stage)
    stage.write("shop/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}")
    stage.write("shop/templates/pod.yaml", json.dumps(objects.pod("shop")))

    def a_pod_waits():
        cluster.wait_bound("hello")
        cluster.create(objects.pod("big", 4))

    stage.cues["kubectl describe pod big"] = a_pod_waits


@scene("docs/lost-input.md")
def lost_input(stage):
    with_a_worker(stage)
    live = [node("n1", cpu=8), request("web-0", {"cpu": 1}), request("web-3", {"cpu": 1})]
    stage.write("nodes.jsonl", json.dumps(live[0]))
    stage.write("unanswered.jsonl", json.dumps(live[2]))
    stage.write("listed.jsonl", "\n".join(map(json.dumps, live)))
    stage.write_program(stage.root / "bin/your-resource-manager", "cat listed.jsonl")

    def a_stale_cell():
        held = adopt("web-0", "n1"), adopt("web-1", "n1", attempt=2)
        stage.send(live[0], node("n2", cpu=8), *held, cell="eu", wait=True)
        time.sleep(12)  # they must be older than `--margin`

    def a_newer_task():
        stage.send(request("web-9", {"cpu": 99}), cell="eu")
        wait_until(lambda: stage.shell.run("placement-worker explain --cell eu web-9")[0] == 3, "web-9 to wait")

    stage.cues = {"as_of=": a_stale_cell, "your-resource-manager": a_newer_task}
    stage.typed["placement-worker reconcile"] = "y\n"


@scene("docs/monitoring.md")
def monitoring(stage):
    """In the place of compose's broker, one of the test's own stops."""
    broker = stage.enter_context(small_broker(require_kafka(), stage.root / "broker"))
    stage.kafka = broker.address
    with_a_worker(stage)
    broker.kill()


@scene("docs/moves.md")
def moves(stage):
    with_a_worker(stage)
    events = node("n1", cpu=1), adopt("a", "n1"), {"type": "node.update", "node": "n1", "state": "draining"}
    stage.cues["placement-worker nodes n1"] = lambda: stage.send(*events, wait=True)


@scene("docs/observability.md")
def observability(stage):
    stage.start_worker("--partitions", 2)
    traces = stage.enter_context(collector("http/protobuf")).env["OTEL_EXPORTER_OTLP_ENDPOINT"]
    second = stage.new_address()
    stage.replacements = {
        r"0\.0\.0\.0:8080|worker-1\.example\.com:8080": second,
        r"workers\.example\.com": second,
        r"127\.0\.0\.1:4318 placement-worker run": (
            f"{stage.own(traces.removeprefix('http://'))} placement-worker run --prefix {stage.prefix}-traced"
        ),
    }
    stage.cues["curl 'http://127.0.0.1:8080/api/tasks"] = lambda: [
        stage.send(node("n1", cpu=1), cell=cell, wait=True) for cell in ("default", "eu")
    ]


@scene("docs/plans.md")
def plans(stage):
    with_a_worker(stage)
    stage.exits["placement-worker plan fit"] = 3
    stage.cues["placement-worker plan consolidate --cell eu"] = lambda: stage.send(
        node("n1", cpu=4), node("n2", cpu=4), adopt("a", "n1"), adopt("b", "n2"), cell="eu", wait=True
    )


@scene("docs/queues.md")
def queues(stage):
    with_a_worker(stage)
    stage.exits["placement-worker explain tune"] = 3
    looks = iter([False, True])

    def research_borrows():
        """The table under "Looking at queues" is of another cell than the first example's."""
        if next(looks):
            stage.start_worker("--partitions", 1, prefix=f"{stage.prefix}-lent")
            stage.run(f"export PLACEMENT_PREFIX={stage.prefix}-lent")
            guarantee = {"guarantee": {"gpu": 16}}
            policy = {"type": "policy.update", "queues": {"research": guarantee, "product": guarantee}}
            sweeps = [request(f"sweep-{n}", {"gpu": 8}, queue="research", preemptible=True) for n in range(4)]
            stage.send(policy | {"reclaim_after": "1h"}, node("n1", gpu=32), *sweeps, wait=True)
            stage.send(*(request(f"serve-{n}", {"gpu": 8}, queue="product") for n in range(2)))

    stage.cues["placement-worker queues"] = research_borrows


@scene("docs/what-if.md")
def what_if(stage):
    with_a_worker(stage)
    stage.start_worker("--partitions", 1, prefix=f"{stage.prefix}-moved")
    stage.replacements["--prefix moved"] = f"--prefix {stage.prefix}-moved"
    stage.cues["placement-worker export -o cell.jsonl"] = lambda: stage.send(
        node("n1", cpu=8), request("web-0", {"cpu": 2}), wait=True
    )
