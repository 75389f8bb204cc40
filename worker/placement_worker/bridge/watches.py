"""Lists one kind of object, and then follows its changes."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterable
from http import HTTPStatus
from typing import TypeAlias

import msgspec
from msgspec import Raw, Struct, field

from placement_worker.bridge.api import WATCH_SECONDS, Api, ApiError, Status
from placement_worker.kubernetes.objects import Namespace, Node, Object, PersistentVolume, PersistentVolumeClaim, Pod
from placement_worker.observe.logs import Outage

log = logging.getLogger(__name__)

Change: TypeAlias = tuple[Object, bool]  # and whether it is gone

KINDS: tuple[type[Object], ...] = (Namespace, PersistentVolume, PersistentVolumeClaim, Node, Pod)

_PAGE_SIZE = "1000"
_RETRY_SECONDS = 0.5
_QUIET_SECONDS = 1
_UNFINISHED = "status.phase!=Succeeded,status.phase!=Failed"


class ExpiredError(Exception):
    """The server no longer has the changes since the last one seen."""


class _PageEnd(Struct, rename="camel"):
    resource_version: str
    more: str = field(default="", name="continue")


class _Page(Struct):
    metadata: _PageEnd
    items: list[Raw] | None = None


class _Line(Struct):
    type: str
    object: Raw


_decode_line = msgspec.json.Decoder(_Line).decode


class Watch:
    def __init__(self, api: Api, kind: type[Object]) -> None:
        self._api, self._kind = api, kind
        self._path = f"/api/v1/{kind.__name__.lower()}s"
        self._query = {"fieldSelector": _UNFINISHED} if kind is Pod else {}
        self._decode = msgspec.json.Decoder(kind).decode
        self._version = ""
        self._heard_at: float | None = None  # None while it is not connected
        self._behind = 0  # after a break, the version that the server had by then

    @property
    def is_current(self) -> bool:
        """After a break, what was missed comes first. A quiet kind may not reach the server's version for a minute."""
        if self._heard_at is None:
            return False
        if int(self._version) >= self._behind or time.monotonic() - self._heard_at > _QUIET_SECONDS:
            self._behind = 0
        return not self._behind

    async def list(self) -> list[Object]:
        """Raises ApiError."""
        found: list[Object] = []
        query = {"limit": _PAGE_SIZE}
        while True:
            page = await self._page(query)
            found += map(self._decode, page.items or ())
            if not page.metadata.more:
                self._version = page.metadata.resource_version
                return found
            query["continue"] = page.metadata.more

    async def follow(self, deliver: Callable[[Iterable[Change]], None]) -> None:
        """It waits out outages, and ends only by raising ExpiredError."""
        outage = Outage(log, "can't watch Kubernetes", "watching Kubernetes again", path=self._path)
        was_broken = False
        while True:
            began = time.monotonic()
            try:
                if was_broken:
                    self._behind = int((await self._page({"limit": "1"})).metadata.resource_version)
                async with self._api.watch(self._path, self._query | {"resourceVersion": self._version}) as chunks:
                    outage.end()
                    self._heard_at, rest = time.monotonic(), b""
                    async for chunk in chunks:
                        self._heard_at = time.monotonic()
                        *lines, rest = (rest + chunk).split(b"\n")
                        deliver([change for line in lines if line and (change := self._read(line))])
                was_broken = time.monotonic() - began < WATCH_SECONDS  # the server drops a watcher that lags
            except ApiError as error:
                was_broken = True
                if error.status == HTTPStatus.GONE:
                    raise ExpiredError(f"the watch of {self._path} has expired: {error}") from None
                outage.report(str(error))
            finally:
                self._heard_at = None
            await asyncio.sleep(began + _RETRY_SECONDS - time.monotonic())

    async def _page(self, query: dict[str, str]) -> _Page:
        return msgspec.json.decode(await self._api.page(self._path, self._query | query), type=_Page)

    def _read(self, raw: bytes) -> Change | None:
        line = _decode_line(raw)
        if line.type == "ERROR":
            status = msgspec.json.decode(line.object, type=Status)
            # A server that was restored from a backup is behind the version that we ask for.
            is_behind = status.code == HTTPStatus.GATEWAY_TIMEOUT
            raise ApiError(HTTPStatus.GONE if is_behind else status.code, status.message)
        is_bookmark = line.type == "BOOKMARK"  # its object is blank, and no valid one of its kind
        seen = msgspec.json.decode(line.object, type=Object) if is_bookmark else self._decode(line.object)
        self._version = seen.metadata.resource_version
        return None if is_bookmark else (seen, line.type == "DELETED")
