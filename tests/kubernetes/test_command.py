"""What `placement-worker kube` makes of its arguments."""

import asyncio
import json
import os
import socket
import subprocess
from importlib import import_module

import pytest
import yaml
from typer.testing import CliRunner

from placement_worker.bridge import service
from placement_worker.cli import app
from tests.kubernetes.test_chart import VALUES, as_started, pods
from tests.support.workers import PLACEMENT_WORKER


@pytest.fixture
def started(monkeypatch):
    """The connections and options with which the command would have started the bridge."""
    calls, command = [], import_module("placement_worker.cli.kube")

    async def serve(*arguments):
        calls.append(arguments)

    monkeypatch.setattr(service, "serve", serve)
    monkeypatch.setattr(command, "serve_until_stopped", lambda start, *_: asyncio.run(start()))
    monkeypatch.setattr(command, "tune_garbage_collector", lambda: None)
    return calls


@pytest.fixture
def refusal(kafka, prefix, tmp_path):
    """Runs the real command, which must exit with 2. Returns the cause that it logs."""

    def run(*flags, **env):
        command = [*PLACEMENT_WORKER, "kube", "--bootstrap-servers", kafka, "--prefix", prefix, *flags]
        env |= {"HOME": str(tmp_path), "PYTHONPATH": os.environ.get("PYTHONPATH", "")}
        result = subprocess.run(command, env=env, capture_output=True, text=True, timeout=60)
        assert result.returncode == 2, result.stderr
        (line,) = (result.stdout + result.stderr).splitlines()
        return json.loads(line)["cause"]

    return run


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ({}, ("kubernetes", "placement-worker", False, "kube-system")),
        (VALUES["full"]["bridge"], ("yes", "42", True, "chart-restricted")),
    ],
)
def test_the_command_takes_the_charts_arguments(helm, started, kafka, tmp_path, values, expected):
    text = helm("template", "test", values={"bridge": values, "kafka": {"bootstrapServers": kafka}})
    arguments, env = as_started(pods(filter(None, yaml.safe_load_all(text)))["bridge"], {}, tmp_path)
    result = CliRunner().invoke(app, arguments, env=env | {"KUBECONFIG": str(tmp_path / "none")})
    assert result.exit_code == 0, result.output
    ((connection, options),) = started
    assert (options.cell, options.scheduler_name, options.queue_by_namespace, options.lease_namespace) == expected
    assert (connection.bootstrap_servers, options.kubeconfig, options.http) == (kafka, None, ("0.0.0.0", 8080))
    assert options.lease_seconds == 10 if values else options.lease_seconds <= 15


@pytest.mark.parametrize(
    ("flag", "value"),
    [
        ("--kubeconfig", "no-such-file"),
        ("--kubeconfig", "."),
        ("--lease-duration", "soon"),
        ("--lease-duration", "0"),
        ("--lease-duration", "500ms"),
        ("--lease-duration", "2h"),
        ("--lease-namespace", "a/b"),
        ("--scheduler-name", "Upper Case"),
        ("--scheduler-name", ""),
        ("--cell", "c" * 1000),
        ("--cell", ""),
        ("--http", "8080"),
        ("--http", "127.0.0.1:65536"),
        ("--log-level", "loud"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_flag_is_refused_by_name(started, kafka, tmp_path, flag, value):
    (kubeconfig := tmp_path / "kubeconfig").touch()
    flags = {"--bootstrap-servers": kafka, "--kubeconfig": kubeconfig, flag: value}
    result = CliRunner().invoke(app, ["kube", *(f"{name}={text}" for name, text in flags.items())])
    assert (result.exit_code, started) == (2, [])
    assert flag in result.output


@pytest.mark.parametrize(
    "text",
    [
        "clusters: [unclosed",
        "current-context: gone\ncontexts: []\nclusters: []\nusers: []",
        *(pytest.param(text, marks=pytest.mark.long) for text in ("", "just words", "- a list", "\0")),
    ],
)
def test_a_broken_kubeconfig_is_named(refusal, tmp_path, text):
    (kubeconfig := tmp_path / "kubeconfig").write_text(text)
    assert str(kubeconfig) in refusal("--kubeconfig", kubeconfig)


def test_a_missing_kubeconfig_is_named(refusal, tmp_path):
    assert str(tmp_path / "missing") in refusal(KUBECONFIG=str(tmp_path / "missing"))


@pytest.mark.long
def test_a_certificate_that_is_none_is_refused(refusal, api_server, tmp_path):
    kubeconfig = api_server.write_kubeconfig(tmp_path / "kubeconfig")
    kubeconfig.write_text(kubeconfig.read_text().replace(str(api_server.certificate), str(kubeconfig)))
    assert "certificate" in refusal("--kubeconfig", kubeconfig)


@pytest.mark.long
def test_a_port_that_is_taken_is_refused(refusal, api_server, bridge_token, tmp_path):
    kubeconfig = api_server.write_kubeconfig(tmp_path / "kubeconfig", bridge_token)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--http" in refusal("--kubeconfig", kubeconfig, "--http", f"127.0.0.1:{taken.getsockname()[1]}")
