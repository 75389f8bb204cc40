"""The package works when it is installed away from the checkout. These need a package index."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from placement_worker.devbroker import free_port
from placement_worker.devbroker.tether import TetheredProcess
from tests.support.topics import read_events, send
from tests.support.waiting import listening, wait_until
from tests.support.workers import ROOT

pytestmark = [pytest.mark.long, pytest.mark.usefixtures("kafka_installation")]

EVENTS = [
    {"type": "node.update", "node": "n1", "resources": {"cpu": 2}},
    {"type": "task.request", "task": "t1", "resources": {"cpu": 1}},
]


def wheel(folder):
    subprocess.run([sys.executable, "-m", "build", "--outdir", folder, ROOT], check=True)  # by way of the sdist
    (built,) = folder.glob("*.whl")
    return built


def git_url(_folder):
    if not (shutil.which("git") and (ROOT / ".git").exists()):
        pytest.skip("this is not a git checkout")
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_simulate_dev_broker_and_run_work(source, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    subprocess.run([sys.executable, "-m", "venv", "venv"], check=True)
    subprocess.run(["venv/bin/pip", "install", "--quiet", source(tmp_path)], check=True)
    program = "venv/bin/placement-worker"

    lines = "\n".join(map(json.dumps, EVENTS))
    simulated = subprocess.run([program, "simulate", "-"], input=lines, stdout=subprocess.PIPE, text=True, check=True)
    assert json.loads(simulated.stdout)["node"] == "n1"

    port = free_port()
    address = f"127.0.0.1:{port}"
    empty_cache = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache")}
    with (
        TetheredProcess([program, "dev-broker", "--port", str(port), "--data", "kafka"], env=empty_cache) as broker,
        TetheredProcess([program, "run", "--bootstrap-servers", address, "--http", f"127.0.0.1:{free_port()}"]) as run,
    ):
        wait_until(lambda: listening(port), "the broker", timeout=600)
        send(address, "placement.tasks", EVENTS)
        assert read_events(address, "placement.decisions", at_least=1)[0]["node"] == "n1"
        assert (run.stop(60), broker.stop(60)) == (0, 0)
