"""Lists one kind of object, and then follows its changes."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterable
from http import HTTPStatus
from typing import Generic, TypeAlias, TypeVar

import msgspec
from msgspec import Raw, Struct, field

from placement_worker.bridge.api import Api, ApiError, Status
from placement_worker.kubernetes.objects import Namespace, Node, Object, PersistentVolume, PersistentVolumeClaim, Pod
from placement_worker.observe.logs import Outage

log = logging.getLogger(__name__)

T = TypeVar("T")
Change: TypeAlias = tuple[Object, bool]  # and whether it is gone

KINDS: tuple[type[Object], ...] = (Namespace, PersistentVolume, PersistentVolumeClaim, Node, Pod)

_PAGE_SIZE = "1000"
_RETRY_SECONDS = 0.5
_UNFINISHED = "status.phase!=Succeeded,status.phase!=Failed"


class ExpiredError(Exception):
    """The server no longer has the changes since the last one seen."""


class _PageEnd(Struct, rename="camel"):
    resource_version: str
    more: str = field(default="", name="continue")


class _Page(Struct, Generic[T]):
    metadata: _PageEnd
    items: list[T] | None = None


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
        self.is_connected = False

    async def list(self) -> list[Object]:
        """Raises ApiError."""
        found: list[Object] = []
        query = self._query | {"limit": _PAGE_SIZE}
        while True:
            page = msgspec.json.decode(await self._api.page(self._path, query), type=_Page[Raw])
            found += map(self._decode, page.items or ())
            if not page.metadata.more:
                self._version = page.metadata.resource_version
                return found
            query["continue"] = page.metadata.more

    async def follow(self, deliver: Callable[[Iterable[Change]], None]) -> None:
        """It waits out outages, and ends only by raising ExpiredError."""
        outage = Outage(log, "can't watch Kubernetes", "watching Kubernetes again", path=self._path)
        while True:
            began = time.monotonic()
            try:
                async with self._api.watch(self._path, self._query | {"resourceVersion": self._version}) as chunks:
                    outage.end()
                    self.is_connected, rest = True, b""
                    async for chunk in chunks:
                        *lines, rest = (rest + chunk).split(b"\n")
                        deliver([change for line in lines if line and (change := self._read(line))])
            except ApiError as error:
                if error.status == HTTPStatus.GONE:
                    raise ExpiredError(f"the watch of {self._path} has expired: {error}") from None
                outage.report(str(error))
            finally:
                self.is_connected = False
            await asyncio.sleep(began + _RETRY_SECONDS - time.monotonic())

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
