"""Picks the active bridge.

The client library's election is not used: its calls have no time limit, it never hands the Lease back, and it can't
tell a process that was paused that its Lease has lapsed.
"""

import asyncio
import logging
import math
import socket
import time
import uuid
from contextlib import suppress
from datetime import UTC, datetime
from http import HTTPStatus
from typing import Any

import msgspec

from placement_worker.bridge.api import Api, ApiError
from placement_worker.observe.logs import Outage

log = logging.getLogger(__name__)

_TRUSTED_SHARE = 2 / 3  # of the duration; the rest lets calls that are under way end before another bridge starts
_TRIES_A_DURATION = 12
_HAND_BACK_SECONDS = 2


class LeaseLostError(Exception):
    pass


class Lease:
    def __init__(self, api: Api, namespace: str, name: str, seconds: float) -> None:
        self._api, self._name, self._seconds = api, name, seconds
        self._folder = f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases"
        self._identity = f"{socket.gethostname()}_{uuid.uuid4()}"
        self._outage = Outage(log, "can't reach the Lease", "reached the Lease again", lease=f"{namespace}/{name}")
        self._latest: dict[str, Any] = {}
        self._changed_at = self._trusted_until = self._reached_at = -math.inf

    @property
    def is_held(self) -> bool:
        return time.monotonic() < self._trusted_until

    @property
    def is_reachable(self) -> bool:
        return time.monotonic() < self._reached_at + self._seconds

    def check(self) -> None:
        if not self.is_held:
            raise LeaseLostError

    async def acquire(self) -> None:
        while not await self._try():
            await asyncio.sleep(self._seconds / _TRIES_A_DURATION)

    async def keep(self) -> None:
        """It ends only by raising LeaseLostError."""
        while True:
            await asyncio.sleep(self._seconds / _TRIES_A_DURATION)
            self.check()
            await self._try()

    async def hand_back(self) -> None:
        """So that a standby need not wait."""
        if self.is_held:
            self._trusted_until = -math.inf
            with suppress(ApiError, TimeoutError):
                async with asyncio.timeout(_HAND_BACK_SECONDS):
                    await self._read()
                    if self._latest["spec"].get("holderIdentity") == self._identity:
                        await self._write(self._latest["spec"] | {"holderIdentity": ""})

    async def _try(self) -> bool:
        began = time.monotonic()
        try:
            async with asyncio.timeout(self._seconds / 3):
                await self._read()
                if is_ours := self._is_free():
                    await self._write(self._claim())
        except (ApiError, TimeoutError) as error:
            if not (isinstance(error, ApiError) and error.status == HTTPStatus.CONFLICT):  # another bridge was quicker
                self._outage.report(str(error) or "no answer in time")
            return False
        self._outage.end()
        self._reached_at = began
        self._trusted_until = began + self._seconds * _TRUSTED_SHARE if is_ours else -math.inf
        return is_ours

    async def _read(self) -> None:
        try:
            found = msgspec.json.decode(await self._api.call("GET", f"{self._folder}/{self._name}"))
        except ApiError as error:
            if error.status != HTTPStatus.NOT_FOUND:
                raise
            found = {"spec": {}}
        if found["spec"] != self._latest.get("spec"):
            self._changed_at = time.monotonic()
        self._latest = found

    def _is_free(self) -> bool:
        """By our own clock, as the holder's may differ."""
        spec = self._latest["spec"]
        has_lapsed = time.monotonic() > self._changed_at + spec.get("leaseDurationSeconds", self._seconds)
        return bool(has_lapsed or spec.get("holderIdentity", "") in ("", self._identity))

    def _claim(self) -> dict[str, Any]:
        spec, now = self._latest["spec"], datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        claim = {"holderIdentity": self._identity, "leaseDurationSeconds": math.ceil(self._seconds), "renewTime": now}
        if spec.get("holderIdentity") != self._identity:
            claim |= {"acquireTime": now, "leaseTransitions": spec.get("leaseTransitions", -1) + 1}
        return {**spec, **claim}

    async def _write(self, spec: dict[str, Any]) -> None:
        if "metadata" in self._latest:
            await self._api.call("PUT", f"{self._folder}/{self._name}", self._latest | {"spec": spec})
        else:
            await self._api.call("POST", self._folder, {"metadata": {"name": self._name}, "spec": spec})
