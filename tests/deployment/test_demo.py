"""What `make demo` and `make run` start."""

import os
import re
import subprocess
import sys
import urllib.request

import pytest

from placement_worker.devbroker import free_port
from placement_worker.devbroker.tether import TetheredProcess
from tests.support.waiting import listening, wait_until
from tests.support.workers import ROOT

STORY = [
    r"assigned +web-1 +node-a, port \d+",
    r"assigned +notebook-2 +gpu-a, GPU 0",
    r"waiting +train-2 ",
    r"released +train-1 ",
    r"assigned +train-2 +gpu-a, GPU 1\+2",
    r"evicted +web-3 +node-c, node_down",
    r"evicted +sweep-2 +gpu-a, reclaimed: Queue research had borrowed",
    r"assigned +serve-1 +gpu-a",
    r"failed +database +deadline_exceeded: .*memory",
]


def demo(tmp_path, **env):
    """Its output, once it has told the story and cleaned up."""
    env = os.environ | {"TMPDIR": str(tmp_path), "COLUMNS": "300"} | env
    command = [sys.executable, "-m", "examples.demo"]
    result = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True, timeout=300)
    assert (result.returncode, result.stderr) == (0, "")
    assert re.search("(?s:.*)".join(STORY), result.stdout), result.stdout
    assert list(tmp_path.glob("placement-demo-*")) == []
    return result.stdout


@pytest.mark.usefixtures("kafka_installation")
def test_the_demo_runs_on_kafka_and_stops_it(tmp_path):
    output = demo(tmp_path)
    assert "read from Kafka" in output
    assert not listening(int(re.search(r"127\.0\.0\.1:(\d+)", output)[1]))


def test_without_java_the_demo_says_so_and_uses_the_embedded_engine(tmp_path):
    output = demo(tmp_path, JAVA_HOME=str(tmp_path))
    assert "Install Java 17" in output
    assert "the same events run on the embedded engine" in output


@pytest.mark.long
@pytest.mark.usefixtures("kafka_installation")
def test_make_run_serves_the_page_until_it_is_stopped(tmp_path):
    kafka_port, http_port = free_port(), free_port()
    flags = [f"--kafka-port={kafka_port}", f"--http-port={http_port}", f"--data={tmp_path}"]
    with TetheredProcess([sys.executable, "-m", "examples.demo.serve", *flags], cwd=ROOT) as process:
        wait_until(lambda: http_status(f"http://127.0.0.1:{http_port}/readyz") == 200, "the worker to be ready")
        assert http_status(f"http://127.0.0.1:{http_port}/") == 200
        assert process.stop(60) == 0
    assert not listening(kafka_port)
    assert not listening(http_port)


def http_status(url):
    try:
        with urllib.request.urlopen(url, timeout=10) as response:
            return response.status
    except OSError:
        return None
