"""What the commands that run as a service have in common: logs, signals and exit codes."""

import logging
import os
import signal
import threading
from collections.abc import Awaitable, Callable
from contextlib import suppress

import typer

from placement_worker.kafka.errors import SetupError

_STOP_SECONDS = 10


def serve_until_stopped(service: Callable[[], Awaitable[None]], log: logging.Logger, log_level: str) -> None:
    """SIGTERM and Ctrl-C cancel it. A SetupError exits with 2."""
    import asyncio

    from placement_worker.observe.logs import configure_logging

    async def main() -> None:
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
        with suppress(asyncio.CancelledError):
            await service()

    configure_logging(log_level)
    try:
        asyncio.run(main())
    except SetupError as error:
        log.error("can't start", extra={"cause": str(error)})
        raise typer.Exit(2) from None
    log.info("stopped")
