"""The worker: sets up the topics, joins the group, and runs the homes that it is given."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Callable
from typing import TypeVar

from tenacity import AsyncRetrying, retry_if_exception_type, wait_exponential

from placement_worker.engine import Engine, StateError
from placement_worker.kafka.brokers import Partition, connect
from placement_worker.kafka.errors import SetupError, UnavailableError
from placement_worker.kafka.group import Group
from placement_worker.kafka.home import Home
from placement_worker.kafka.layout import Layout, home_of, settle_layout
from placement_worker.kafka.session import cancel
from placement_worker.kafka.settings import WorkerSettings
from placement_worker.kafka.topics import check_partitions, ensure_topics
from placement_worker.observe.logs import Outage
from placement_worker.observe.observer import NotServingError, Observer, PartitionStatus

__all__ = ["Worker"]

log = logging.getLogger(__name__)

T = TypeVar("T")


class Worker:
    """Await `run`, and cancel it to stop. It is also the `WorkerView` that HTTP handlers read."""

    def __init__(self, settings: WorkerSettings, observer: Observer | None = None) -> None:
        self._settings = settings
        self._observer = observer or Observer()
        self._layout: Layout | None = None
        self._group: Group | None = None
        self._homes: dict[int, Home] = {}
        self._tasks: dict[int, asyncio.Task[None]] = {}
        self._leaving: set[asyncio.Task[None]] = set()
        self._stopping = False

    @property
    def ready(self) -> bool:
        joined = self._group is not None and self._group.joined and not self._stopping
        return joined and all(status.state == "serving" for status in self.partitions())

    def partitions(self) -> list[PartitionStatus]:
        return [home.status for _, home in sorted(self._homes.items())]

    def home_of(self, cell: str) -> int | None:
        return home_of(cell, self._layout.homes) if self._layout else None

    async def read(self, partition: int, look: Callable[[Engine], T]) -> T:
        if partition not in self._homes:
            raise NotServingError(f"partition {partition} belongs to another worker")
        return await self._homes[partition].read(look)

    async def run(self) -> None:
        """Raises SetupError if it can't start as configured. Any later trouble is logged and outlived."""
        self._layout = layout = await self._prepare()
        self._group = Group(self._settings, layout.homes, self._assign)
        membership = asyncio.create_task(self._group.run())
        try:
            await asyncio.shield(membership)
        finally:
            # The homes stop first: leaving the group is what makes the others take over.
            self._stopping = True
            await cancel(*self._tasks.values())
            await asyncio.gather(*self._leaving, return_exceptions=True)
            await cancel(membership)

    async def _prepare(self) -> Layout:
        settings = self._settings
        outage = Outage(log, "waiting for Kafka", "Kafka is back", servers=settings.bootstrap_servers)

        async def attempt() -> Layout:
            try:
                async with connect(settings) as brokers:
                    counts = await ensure_topics(brokers, settings)
                    brokers.follow([settings.topics.state])
                    layout = await settle_layout(brokers, settings.topics.state, counts[settings.topics.state])
            except UnavailableError as error:
                outage.report(str(error))
                raise
            except StateError as error:
                raise SetupError(f"can't use topic {settings.topics.state}: {error}") from None
            check_partitions(counts, layout.homes)
            if {settings.partitions or layout.homes, *counts.values()} != {layout.homes}:
                _explain_partitions(layout.homes)
            return layout

        retrying = AsyncRetrying(retry=retry_if_exception_type(UnavailableError), wait=wait_exponential(0.05, max=2))
        layout: Layout = await retrying(attempt)
        outage.end()
        return layout

    def _assign(self, sources: list[Partition]) -> None:
        if self._stopping or self._layout is None or self._group is None:
            return
        wanted = defaultdict(list)
        for source in sources:
            wanted[source.partition % self._layout.homes].append(source)
        log.info("assigned partitions", extra={"partitions": sorted(wanted)})
        for index in [index for index, home in self._homes.items() if home.sources != wanted.get(index)]:
            if index in wanted:
                _explain_partitions(self._layout.homes)
            del self._homes[index]
            task = self._tasks.pop(index)
            task.cancel()
            self._leaving.add(task)
            task.add_done_callback(self._leaving.discard)
            self._observer.released(index)
        for index in sorted(wanted.keys() - self._homes.keys()):
            home = Home(self._settings, self._layout, index, wanted[index], self._group, self._observer)
            self._homes[index], self._tasks[index] = home, asyncio.create_task(home.run())


def _explain_partitions(homes: int) -> None:
    log.warning(
        "the partition count has changed",
        extra={
            "homes": homes,
            "cause": f"cells stay on the first {homes} partition(s), and input on later ones is forwarded there. "
            "To spread cells over another number, move them to a new prefix",
        },
    )
