"""`placement-worker run`: the worker as a process."""

import gc
import logging
import os
import signal
import threading
from contextlib import suppress

import typer

from placement_worker.cli.connection import with_settings
from placement_worker.kafka.errors import SetupError
from placement_worker.kafka.settings import WorkerSettings

log = logging.getLogger(__name__)

_STOP_SECONDS = 10


@with_settings
def run(settings: WorkerSettings) -> None:
    """Run a worker: read nodes and tasks from Kafka, and publish decisions. Creates missing topics.

    Example: placement-worker run --bootstrap-servers kafka-1:9092,kafka-2:9092 --policy strategy=binpack
    """
    import asyncio

    from placement_worker.observe.logs import configure_logging

    configure_logging(settings.log_level)
    try:
        asyncio.run(_serve(settings))
    except SetupError as error:
        log.error("can't start", extra={"cause": str(error)})
        raise typer.Exit(2) from None
    log.info("stopped")


async def _serve(settings: WorkerSettings) -> None:
    import asyncio

    loop, task = asyncio.get_running_loop(), asyncio.current_task()
    assert task is not None
    last_resort = threading.Timer(_STOP_SECONDS, os._exit, [1])  # safe: a kill loses nothing
    last_resort.daemon = True

    # Not the loop's own handlers, which would never run if the loop were stuck.
    def stop(*_: object) -> None:
        if not last_resort.is_alive():
            last_resort.start()
            with suppress(RuntimeError):  # the loop has ended already
                loop.call_soon_threadsafe(task.cancel)

    signal.signal(signal.SIGTERM, stop)
    signal.signal(signal.SIGINT, stop)

    from placement_worker.kafka.worker import Worker
    from placement_worker.observe.observer import ListenError
    from placement_worker.observe.telemetry import Telemetry

    log.info("starting", extra={"servers": settings.bootstrap_servers, "prefix": settings.prefix})
    telemetry = Telemetry()
    worker = Worker(settings, telemetry)
    try:
        with suppress(asyncio.CancelledError):
            async with telemetry.watching(
                worker, settings.http, settings.prefix, settings.topics.tasks, settings.advertise_url
            ):
                tune_garbage_collector()
                await worker.run()
    except ListenError as error:
        raise SetupError(str(error)) from None


def tune_garbage_collector() -> None:
    """A round makes many objects that die with it. Collect rarely enough that most are gone by then."""
    gc.freeze()
    gc.set_threshold(100_000, 10, 10)
