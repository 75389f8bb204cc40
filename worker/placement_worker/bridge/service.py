"""The bridge as a service: it stands by until it has the Lease, and then runs one session after another."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from aiohttp import web
from prometheus_client.aiohttp import make_aiohttp_handler

from placement_worker.bridge.api import Api, ApiError, connect
from placement_worker.bridge.core.reconciler import Reconciler
from placement_worker.bridge.lease import Lease, LeaseLostError
from placement_worker.bridge.metrics import Metrics
from placement_worker.bridge.session import Session
from placement_worker.bridge.watches import ExpiredError
from placement_worker.client import Client, Connection, DecisionsLostError, SetupError, UnavailableError
from placement_worker.engine import StateError
from placement_worker.kubernetes.pods import Translator

log = logging.getLogger(__name__)

_RETRY_SECONDS = 2


@dataclass(frozen=True)
class Options:
    kubeconfig: Path | None
    cell: str
    scheduler_name: str
    queue_by_namespace: bool
    lease_namespace: str
    lease_seconds: float
    http: tuple[str, int] | None


async def serve(connection: Connection, options: Options) -> None:
    """Until it is cancelled. Raises SetupError if it can't start."""
    async with connect(options.kubeconfig) as api:
        bridge = _Bridge(api, connection, options)
        async with bridge.listening():
            await bridge.run()


class _Bridge:
    def __init__(self, api: Api, connection: Connection, options: Options) -> None:
        self._api, self._connection, self._options = api, connection, options
        self._lease = Lease(api, options.lease_namespace, options.scheduler_name, options.lease_seconds)
        self._session: Session | None = None
        self._metrics = Metrics()
        self._metrics.active.set_function(lambda: self._is_in_step)

    @property
    def _is_in_step(self) -> bool:
        return self._session is not None and self._session.is_in_step

    async def run(self) -> None:
        try:
            while True:
                log.info("standing by", extra={"scheduler": self._options.scheduler_name})
                await self._lease.acquire()
                log.info("took the Lease")
                try:
                    async with asyncio.TaskGroup() as group:
                        group.create_task(self._lease.keep())
                        group.create_task(self._lead())
                except* LeaseLostError:
                    log.warning("lost the Lease")
        finally:
            await self._lease.hand_back()

    async def _lead(self) -> None:
        options = self._options
        while True:
            translator = Translator(options.scheduler_name, options.queue_by_namespace, options.cell)
            pause = _RETRY_SECONDS
            try:
                async with Client(self._connection) as client:
                    reconciler = Reconciler(translator, options.cell)
                    self._session = Session(self._api, client, self._lease, reconciler, self._metrics)
                    await self._session.run()
            except* ExpiredError as errors:
                log.info("starting over", extra={"cause": str(errors.exceptions[0])})
                pause = 0
            except* (ApiError, UnavailableError, SetupError, DecisionsLostError, StateError) as errors:
                log.warning("starting over", extra={"cause": str(errors.exceptions[0])})
            self._session = None
            await asyncio.sleep(pause)

    @asynccontextmanager
    async def listening(self) -> AsyncIterator[None]:
        app = web.Application()
        app.router.add_get("/healthz", self._health)
        app.router.add_get("/readyz", self._readiness)
        app.router.add_get("/metrics", make_aiohttp_handler(self._metrics.registry))
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
        await runner.setup()
        try:
            if address := self._options.http:
                try:
                    await web.TCPSite(runner, *address).start()
                except OSError as error:
                    raise SetupError(f"can't listen on --http: {error.strerror}") from None
            yield
        finally:
            await runner.cleanup()

    async def _health(self, request: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def _readiness(self, request: web.Request) -> web.Response:
        if not self._lease.is_reachable:
            return web.Response(status=503, text="can't reach the Lease\n")
        if self._lease.is_held and not self._is_in_step:
            return web.Response(status=503, text="comparing the cluster with the cell\n")
        return web.Response(text="active\n" if self._lease.is_held else "standby\n")
