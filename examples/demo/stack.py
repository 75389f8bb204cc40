"""A local Kafka and a worker on it, neither of which can outlive this process."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rich.console import Console

from placement_worker.devbroker import Broker, find_kafka
from placement_worker.devbroker.tether import TetheredProcess

PLACEMENT_WORKER = str(Path(sys.executable).with_name("placement-worker"))
console = Console(highlight=False, markup=False)


def interrupt_on_signals() -> None:
    for stop_signal in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop_signal, signal.default_int_handler)


def local_kafka(port: int, folder: Path) -> Broker:
    kafka = find_kafka(lambda line: console.print(line, style="dim"))
    console.print("Starting Apache Kafka ...", style="dim")
    return Broker(kafka, port, folder)


@contextmanager
def local_worker(broker: Broker, *flags: str, **options: Any) -> Iterator[TetheredProcess]:
    worker = TetheredProcess([PLACEMENT_WORKER, "run", "--bootstrap-servers", broker.address, *flags], **options)
    try:
        yield worker
    finally:
        worker.stop(grace_seconds=20)
