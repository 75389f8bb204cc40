"""compose.yaml and the Dockerfile, as far as they can be checked without a container engine."""

import re
import shutil
import subprocess
import sys
import urllib.request
from contextlib import ExitStack

import pytest
import yaml

from placement_worker.devbroker import free_port
from placement_worker.devbroker.install import KAFKA_VERSION
from placement_worker.devbroker.tether import TetheredProcess
from tests.observe.monitoring import CHART_FILES
from tests.observe.tools import require
from tests.support.topics import Reader, send
from tests.support.waiting import wait_until
from tests.support.workers import PLACEMENT_WORKER, ROOT

SERVICES = yaml.safe_load((ROOT / "compose.yaml").read_text())["services"]
WORKERS = {name: service for name, service in SERVICES.items() if "build" in service}


def test_compose_accepts_the_file():
    for command in (["docker-compose"], ["docker", "compose"]):
        if shutil.which(command[0]) and subprocess.run([*command, "version"], capture_output=True).returncode == 0:
            break
    else:
        pytest.skip("COMPOSE.YAML NOT VALIDATED: install docker-compose (conda-forge has it)")
    result = subprocess.run([*command, "config", "--services"], cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert set(result.stdout.split()) == {"kafka", "worker-1", "worker-2", "jaeger", "prometheus", "grafana"}


def test_every_service_has_a_health_check_and_its_own_ports_on_loopback():
    assert all(service["healthcheck"]["test"] for service in SERVICES.values())
    published = [port.rpartition(":")[0] for service in SERVICES.values() for port in service["ports"]]
    assert all(port.startswith("127.0.0.1:") for port in published)
    assert len(set(published)) == len(published)


def test_kafka_is_the_release_that_the_tests_use():
    assert SERVICES["kafka"]["image"] == f"apache/kafka:{KAFKA_VERSION}"


def test_prometheus_scrapes_every_worker():
    config = ROOT / SERVICES["prometheus"]["volumes"][0].partition(":")[0]
    (job,) = yaml.safe_load(config.read_text())["scrape_configs"]
    ports = {name: worker["environment"]["PLACEMENT_HTTP"].rpartition(":")[2] for name, worker in WORKERS.items()}
    assert job["static_configs"][0]["targets"] == [f"{name}:{port}" for name, port in ports.items()]


def mounts(service):
    """Each file of the repository, by its path in the container."""
    return {target: ROOT / source for source, target, _ in (each.split(":") for each in SERVICES[service]["volumes"])}


def test_prometheus_loads_the_charts_rules(tmp_path):
    assert CHART_FILES / "alerts.yml" in mounts("prometheus").values()
    for target, source in mounts("prometheus").items():
        shutil.copy(source, tmp_path / target.removeprefix("/etc/prometheus/"))
    command = [require("promtool"), "check", "config", tmp_path / "prometheus.yml"]
    assert "SUCCESS: 1 rule files found" in subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_grafana_is_given_prometheus_and_the_charts_dashboard():
    files = mounts("grafana")
    (source,) = yaml.safe_load(files["/etc/grafana/provisioning/datasources/placement.yml"].read_text())["datasources"]
    assert source["url"] == f"http://prometheus:{SERVICES['prometheus']['ports'][0].rpartition(':')[2]}"
    (provider,) = yaml.safe_load(files["/etc/grafana/provisioning/dashboards/placement.yml"].read_text())["providers"]
    home = SERVICES["grafana"]["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"]
    assert (home.rpartition("/")[0], files[home]) == (provider["options"]["path"], CHART_FILES / "dashboard.json")


def test_the_image_runs_as_a_plain_user_and_is_sent_what_it_copies():
    dockerfile = (ROOT / "Dockerfile").read_text()
    assert int(re.search(r"^USER (\d+)$", dockerfile.rpartition("FROM")[2], re.MULTILINE)[1]) > 0
    copied = {name for line in re.findall(r"^COPY ([^-].*) \S+$", dockerfile, re.MULTILINE) for name in line.split()}
    assert copied == set(re.findall(r"^!(.+)$", (ROOT / ".dockerignore").read_text(), re.MULTILINE))
    assert all((ROOT / name).exists() for name in copied)


def on_loopback(text, ports):
    """Moves each `host:port` of the compose network to a free port of this machine's loopback."""
    return re.sub(r"[a-z0-9.]*:(\d{4,5})\b", lambda at: f"127.0.0.1:{ports.setdefault(at[1], free_port())}", text)


def test_the_broker_and_worker_settings_place_a_task(new_broker):
    ports = {}
    broker = new_broker()
    broker.properties = {
        name.removeprefix("KAFKA_").lower().replace("_", "."): on_loopback(value, ports)
        for name, value in SERVICES["kafka"]["environment"].items()
    } | {"log.dirs": "data"}
    from_host = on_loopback(SERVICES["kafka"]["ports"][0].rpartition(":")[0], ports)
    with broker, ExitStack() as stack:
        for service in WORKERS.values():
            ports["8080"] = free_port()  # each container has its own
            env = {name: on_loopback(value, ports) for name, value in service["environment"].items()}
            worker = stack.enter_context(TetheredProcess([*PLACEMENT_WORKER, "run"], env=env))
            check = [sys.executable, "-c", on_loopback(service["healthcheck"]["test"][-1], ports)]
            wait_until(
                lambda: worker.poll() is not None or subprocess.run(check, capture_output=True).returncode == 0,  # noqa: B023
                "the health check to pass",
                interval=0.5,
            )
            assert worker.poll() is None
            with urllib.request.urlopen(f"http://127.0.0.1:{ports['8080']}/metrics", timeout=30) as metrics:
                assert b"# TYPE" in metrics.read()
        send(from_host, "placement.nodes", [{"type": "node.update", "node": "n", "resources": {"cpu": 1}}])
        send(from_host, "placement.tasks", [{"type": "task.request", "task": "t", "resources": {"cpu": 1}}])
        with Reader(from_host, "placement.decisions") as decisions:
            assert decisions.until(lambda events: any("node" in event for event in events))[-1]["node"] == "n"
        broker.kill()


def test_each_worker_advertises_the_port_that_is_published_for_it():
    for worker in WORKERS.values():
        assert worker["environment"]["PLACEMENT_ADVERTISE_URL"] == f"http://{worker['ports'][0].rpartition(':')[0]}"
