"""`placement-worker dev-broker` with real Kafka."""

import socket
import subprocess
from contextlib import contextmanager

import pytest

from placement_worker.devbroker import BrokerError, free_port
from placement_worker.devbroker.tether import TetheredProcess
from tests.support.topics import create_topic, read_events, send
from tests.support.waiting import listening, wait_until
from tests.support.workers import PLACEMENT_WORKER

pytestmark = pytest.mark.usefixtures("kafka_installation")


def command(port, data):
    return [*PLACEMENT_WORKER, "dev-broker", "--port", str(port), "--data", str(data)]


@contextmanager
def dev_broker(port, data):
    with TetheredProcess(command(port, data), stdout=subprocess.PIPE) as process:
        assert f"ready on 127.0.0.1:{port}" in process.stdout.readline().decode()
        yield process


def refusal(port, data):
    result = subprocess.run(command(port, data), capture_output=True, text=True, timeout=120)
    assert result.returncode == 2
    assert "Traceback" not in result.stderr
    return result.stderr


def test_data_outlives_the_command_and_the_jvm_does_not(tmp_path):
    data, port = tmp_path / "my dätä", free_port()
    with dev_broker(port, data) as process:
        create_topic(f"127.0.0.1:{port}", "kept")
        send(f"127.0.0.1:{port}", "kept", [{"n": 1}])
        assert "Another broker is using" in refusal(free_port(), data)
        process.terminate()
        assert process.wait(60) == 0
        assert not listening(port)

    port = free_port()
    with dev_broker(port, data) as process:
        assert read_events(f"127.0.0.1:{port}", "kept", at_least=1) == [{"n": 1}]
        process.kill()
        wait_until(lambda: not listening(port), "the JVM to follow its killed parent")


def test_a_taken_port_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Cannot listen on 127.0.0.1:{port}: address already in use" in refusal(port, tmp_path)


def test_a_file_in_place_of_the_folder_is_named(tmp_path):
    (tmp_path / "file").touch()
    assert f"Cannot run Kafka in {tmp_path / 'file'}" in refusal(free_port(), tmp_path / "file")


def test_kafkas_own_complaint_is_shown(new_broker):
    with pytest.raises(BrokerError, match=r"Invalid value many for configuration num\.partitions"):
        new_broker({"num.partitions": "many"}).start()
