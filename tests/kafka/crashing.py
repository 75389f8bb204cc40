"""A worker process that kills itself at a crash point. It takes the flags of `placement-worker run`.

`crash_at` gives its environment. HOURS_AHEAD sets the wall clock forward.
"""

import asyncio
import os
import signal
import sys
import time

import typer

from placement_worker.cli.connection import with_settings
from placement_worker.kafka.settings import WorkerSettings
from placement_worker.kafka.worker import Worker
from placement_worker.observe.logs import configure_logging
from placement_worker.observe.observer import Observer

PROGRAM = (sys.executable, "-m", "tests.kafka.crashing")


def crash_at(point, after_decisions=0):
    """Die at the first `point` once the process has committed this many decisions."""
    return {"CRASH_POINT": point, "CRASH_AFTER_DECISIONS": str(after_decisions)}


class Crash(Observer):
    def __init__(self, point, after_decisions):
        self._point, self._decisions_left = point, after_decisions

    def committed(self, report):
        self._decisions_left -= len(report.output.decisions)

    def hook(self, point):
        if point == self._point and self._decisions_left <= 0:
            os.kill(os.getpid(), signal.SIGKILL)


@with_settings
def run(settings: WorkerSettings):
    configure_logging(settings.log_level)
    crash = Crash(os.environ.get("CRASH_POINT"), int(os.environ.get("CRASH_AFTER_DECISIONS", 0)))
    asyncio.run(Worker(settings, crash, crash_hook=crash.hook).run())


if __name__ == "__main__":
    real_time, ahead = time.time_ns, int(os.environ.get("HOURS_AHEAD", 0)) * 3600 * 10**9
    time.time_ns = lambda: real_time() + ahead
    sys.argv.remove("run")  # the only command
    typer.run(run)
