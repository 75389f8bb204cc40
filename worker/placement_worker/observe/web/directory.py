"""Where the other workers are, for requests about their cells."""

import asyncio
from collections import defaultdict
from contextlib import suppress
from string import punctuation
from urllib.parse import quote

from aiohttp import web

from placement_worker.events.urls import base_url
from placement_worker.observe.observer import NotServingError, WorkerView

_REBALANCE_SECONDS = 3.0
_POLL_SECONDS = 0.05


class ElsewhereError(Exception):
    """The cell's partition is not this worker's."""

    def __init__(self, cell: str, partition: int) -> None:
        super().__init__(f"cell {cell!r} belongs to partition {partition}, which this worker doesn't hold")
        self.partition = partition


class Directory:
    def __init__(self, worker: WorkerView) -> None:
        self._worker = worker
        self.own_url: str | None = None

    def advertise(self, url: str) -> None:
        self.own_url = url
        self._worker.advertise(url)

    async def settled(self) -> None:
        """Wait out a short rebalance, in which no owner is known. Most move nothing."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_REBALANCE_SECONDS):
                while self._worker.ready and not self._worker.owners():
                    await asyncio.sleep(_POLL_SECONDS)

    def workers(self) -> list[dict[str, object]]:
        partitions = defaultdict(list)
        for partition, url in sorted(self._owners().items()):
            partitions[url].append(partition)
        return [{"url": url, "partitions": partitions[url], "self": url == self.own_url} for url in sorted(partitions)]

    def owner(self, elsewhere: ElsewhereError, request: web.Request) -> str:
        """Raises NotServingError unless the owner's URL leads somewhere else than this request went."""
        url = self._owners().get(elsewhere.partition)
        if url is None:
            raise NotServingError(f"{elsewhere}. It is moving, or its owner advertises no address (advertise_url)")
        if url in (self.own_url, f"{request.scheme}://{request.host.lower()}/"):
            raise NotServingError(
                f"{elsewhere}. It is moving, or its owner advertises {url}, which leads here: "
                "give each worker an advertise_url of its own"
            )
        return url

    def location(self, elsewhere: ElsewhereError, request: web.Request) -> str:
        rest = quote(request.rel_url.raw_path_qs.removeprefix("/"), safe=punctuation, errors="surrogateescape")
        return self.owner(elsewhere, request) + rest

    def _owners(self) -> dict[int, str]:
        """Any member of the group can advertise any text."""
        owners = {}
        for partition, text in self._worker.owners().items():
            with suppress(ValueError):
                owners[partition] = base_url(text)
        return owners
