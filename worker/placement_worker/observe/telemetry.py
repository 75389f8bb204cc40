"""Everything that watches a worker, started and stopped as one."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from functools import partial

from placement_worker.observe.census import Census
from placement_worker.observe.metrics import Metrics
from placement_worker.observe.observer import Observer, RoundReport, WorkerView
from placement_worker.observe.otel.environment import Signal, refuse, transports
from placement_worker.observe.series import AnyFamily

log = logging.getLogger(__name__)

_GAUGE_SECONDS = 5.0


class Telemetry(Observer):
    """Give it to a worker, and run the worker inside `watching`. What is switched off is not even imported."""

    def __init__(self) -> None:
        self._metrics = Metrics()
        self._observers: list[Observer] = [self._metrics]
        self._faulty: set[Observer] = set()

    @asynccontextmanager
    async def watching(
        self, worker: WorkerView, http: str, group: str, topic: str, advertise_url: str = "auto"
    ) -> AsyncIterator[None]:
        """Raises ListenError if `http` names an address that can't be had."""
        census = Census(worker)

        async def collect() -> list[AnyFamily]:
            self._metrics.set_gauges(worker, await census.take(with_waits=True))
            return self._metrics.families

        def collect_from_thread(loop: asyncio.AbstractEventLoop) -> list[AnyFamily]:
            with suppress(TimeoutError):
                asyncio.run_coroutine_threadsafe(collect(), loop).result(_GAUGE_SECONDS)
            return self._metrics.families

        async with AsyncExitStack() as running:
            if http != "off":
                from placement_worker.observe.web.directory import Directory
                from placement_worker.observe.web.recent import Recent
                from placement_worker.observe.web.server import application, serving

                recent, directory = Recent(), Directory(worker)
                self._observers.append(recent)
                app = application(worker, directory, census, recent, collect)
                if url := await running.enter_async_context(serving(app, http, advertise_url)):
                    directory.advertise(url)

            traces, metrics = transports("traces", os.environ), transports("metrics", os.environ)
            if traces or metrics:
                from placement_worker.observe.otel.sdk import Sdk

                sdk = Sdk()
                running.push_async_callback(sdk.close)
                if traces:
                    with _refusing("traces"):
                        self._observers.append(sdk.export_traces(traces, group, topic))
                if metrics:
                    with _refusing("metrics"):
                        sdk.export_metrics(metrics, partial(collect_from_thread, asyncio.get_running_loop()))
            yield

    def decided(self, report: RoundReport) -> None:
        self._tell(lambda observer: observer.decided(report))

    def committed(self, report: RoundReport) -> None:
        self._tell(lambda observer: observer.committed(report))

    def restored(self, partition: int, records: int, seconds: float) -> None:
        self._tell(lambda observer: observer.restored(partition, records, seconds))

    def dropped(self, partition: int, cause: str) -> None:
        self._tell(lambda observer: observer.dropped(partition, cause))

    def released(self, partition: int) -> None:
        self._tell(lambda observer: observer.released(partition))

    def _tell(self, call: Callable[[Observer], None]) -> None:
        """An error that got out would cost the partition its memory, and come again when the round is replayed."""
        for observer in self._observers:
            try:
                call(observer)
            except Exception:
                if observer not in self._faulty:
                    self._faulty.add(observer)
                    log.exception("telemetry is incomplete", extra={"part": type(observer).__name__})


@contextmanager
def _refusing(signal: Signal) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the SDK raises several kinds for a bad variable
        refuse(signal, f"check the OTEL_* variables: {error}")
