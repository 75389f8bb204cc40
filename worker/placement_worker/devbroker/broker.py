"""One Kafka node in KRaft mode, as a child process."""

import base64
import fcntl
import random
import socket
import subprocess
import time
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, Self

from placement_worker.devbroker.install import Installation
from placement_worker.devbroker.tether import TetheredProcess

HOST = "127.0.0.1"
_READY = "Kafka Server started"
_LOGGING = {
    "appender.out.type": "Console",
    "appender.out.name": "out",
    "appender.out.layout.type": "PatternLayout",
    "appender.out.layout.pattern": "%d %p %m (%c{1})%n",
    "rootLogger.level": "WARN",
    "rootLogger.appenderRef.out.ref": "out",
    "logger.ready.name": "kafka.server.KafkaRaftServer",
    "logger.ready.level": "INFO",
}
_SINGLE_NODE = {
    "process.roles": "broker,controller",
    "node.id": "1",
    "controller.listener.names": "CONTROLLER",
    "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT",
    "log.dirs": "data",
    "auto.create.topics.enable": "false",
    "offsets.topic.replication.factor": "1",
    "offsets.topic.num.partitions": "1",
    "transaction.state.log.replication.factor": "1",
    "transaction.state.log.min.isr": "1",
    "transaction.state.log.num.partitions": "1",
    "group.initial.rebalance.delay.ms": "0",
    "group.min.session.timeout.ms": "1000",
    "broker.heartbeat.interval.ms": "500",
    "log.cleaner.dedupe.buffer.size": str(16 << 20),
    "log.index.size.max.bytes": str(1 << 20),
}


class BrokerError(Exception):
    """The broker could not start, or it stopped by itself."""


class Broker:
    """Keeps its settings, log and data in `folder`, and can be started again on them.

    `properties` override the single-node defaults. As a context manager it is ready on entry and gone on exit.
    """

    def __init__(
        self,
        kafka: Installation,
        port: int,
        folder: Path,
        properties: Mapping[str, str] | None = None,
        *,
        java_options: Sequence[str] = ("-Xmx1g",),
        cluster_id: str | None = None,
        format_options: Sequence[str] = (),
    ) -> None:
        self.port = port
        self.address = f"{HOST}:{port}"
        self.folder = folder
        self.log_path = folder / "kafka.log"
        self.controller_address = f"{HOST}:{free_port()}"
        self.properties = {
            **_SINGLE_NODE,
            "controller.quorum.voters": f"1@{self.controller_address}",
            "listeners": f"PLAINTEXT://{self.address},CONTROLLER://{self.controller_address}",
            "advertised.listeners": f"PLAINTEXT://{self.address}",
            **(properties or {}),
        }
        self._java = kafka.command(*java_options, "-Dlog4j2.configurationFile=log4j2.properties")
        cluster_id = cluster_id or base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        self._format_options = [f"--cluster-id={cluster_id}", *format_options]
        self._process: TetheredProcess | None = None
        self._log_start = 0

    def __enter__(self) -> Self:
        try:
            self.start()
            self.wait_ready()
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    @property
    def ready(self) -> bool:
        return self.running and _READY in self._log_since_start()

    def start(self) -> None:
        """Launch the node, formatting its storage the first time. It does not wait for the node to serve."""
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with self.log_path.open("ab") as log:
                self._claim(log)
                self._launch(log)
        except OSError as error:
            raise BrokerError(f"Cannot run Kafka in {self.folder}: {error}") from error

    def wait_ready(self, timeout_seconds: float = 180) -> None:
        deadline = time.monotonic() + timeout_seconds
        while not self.ready:
            if not self.running:
                raise self._failure("Kafka stopped while starting")
            if time.monotonic() > deadline:
                raise self._failure(f"Kafka was not ready after {timeout_seconds:g} seconds")
            time.sleep(0.1)

    def wait(self) -> None:
        """Block while the node runs, then say why it ended."""
        if self._process is not None:
            raise self._failure(f"Kafka stopped with status {self._process.wait()}")

    def stop(self) -> None:
        if self._process is not None:
            self._process.stop(grace_seconds=20)

    def kill(self) -> None:
        if self._process is not None:
            self._process.kill()
            self._process.wait()

    def _claim(self, log: IO[bytes]) -> None:
        # Kafka inherits the log as its output, so it holds this lock for exactly as long as it lives.
        # The retries cover a predecessor that was killed a moment ago.
        for tries_left in reversed(range(20)):
            try:
                fcntl.flock(log, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if not tries_left:
                    raise BrokerError(
                        f"Another broker is using {self.folder}. Stop it, or choose another folder."
                    ) from None
                time.sleep(0.1)
        if problem := _bind_problem(self.port):
            raise BrokerError(f"Cannot listen on {self.address}: {problem}. Choose another port.")

    def _launch(self, log: IO[bytes]) -> None:
        self._log_start = self.log_path.stat().st_size
        _write_properties(self.folder / "server.properties", self.properties)
        _write_properties(self.folder / "log4j2.properties", _LOGGING)

        def java(*arguments: str) -> TetheredProcess:
            return TetheredProcess([*self._java, *arguments], cwd=self.folder, stdout=log, stderr=subprocess.STDOUT)

        if not (self.folder / self.properties["log.dirs"] / "meta.properties").exists():
            with java("kafka.tools.StorageTool", "format", "-c", "server.properties", *self._format_options) as tool:
                if tool.wait() != 0:
                    raise self._failure("Kafka could not format its storage")
        self._process = java("kafka.Kafka", "server.properties")

    def _log_since_start(self) -> str:
        with self.log_path.open("rb") as log:
            log.seek(self._log_start)
            return log.read().decode(errors="replace")

    def _failure(self, what: str) -> BrokerError:
        lines = [line for line in self._log_since_start().splitlines() if not line.startswith("\t")]
        return BrokerError("\n  ".join([f"{what}. The end of {self.log_path}:", *lines[-8:]]))


def free_port() -> int:
    """An unused loopback port, below the range that outgoing connections take theirs from."""
    chooser = random.SystemRandom()
    for _ in range(1000):
        if not _bind_problem(port := chooser.randrange(12_000, 32_000)):
            return port
    raise BrokerError(f"Found no free port on {HOST}.")


def _bind_problem(port: int) -> str | None:
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        return (error.strerror or str(error)).partition(" (")[0].lower()
    return None


def _write_properties(path: Path, properties: Mapping[str, str]) -> None:
    path.write_text("".join(f"{name}={_escape(value)}\n" for name, value in properties.items()))


def _escape(value: str) -> str:
    """Java reads properties as Latin-1 with backslash escapes."""
    return "".join(c if " " <= c <= "~" and c != "\\" else _utf16_escapes(c) for c in value)


def _utf16_escapes(character: str) -> str:
    return "\\u" + character.encode("utf-16-be").hex(" ", 2).replace(" ", "\\u")
