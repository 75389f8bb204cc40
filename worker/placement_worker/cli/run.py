"""`placement-worker run`: the worker as a process."""

import gc
import logging
from functools import partial

from placement_worker.cli.connection import with_settings
from placement_worker.cli.serving import serve_until_stopped
from placement_worker.kafka.errors import SetupError
from placement_worker.kafka.settings import WorkerSettings

log = logging.getLogger(__name__)


@with_settings
def run(settings: WorkerSettings) -> None:
    """Run a worker: read nodes and tasks from Kafka, and publish decisions. Creates missing topics.

    Example: placement-worker run --bootstrap-servers kafka-1:9092,kafka-2:9092 --policy strategy=binpack
    """
    serve_until_stopped(partial(_serve, settings), log, settings.log_level)


async def _serve(settings: WorkerSettings) -> None:
    from placement_worker.kafka.worker import Worker
    from placement_worker.observe.observer import ListenError
    from placement_worker.observe.telemetry import Telemetry

    log.info("starting", extra={"servers": settings.bootstrap_servers, "prefix": settings.prefix})
    telemetry = Telemetry()
    worker = Worker(settings, telemetry)
    try:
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
