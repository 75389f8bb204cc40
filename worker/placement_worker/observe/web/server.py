"""Listening, and what every answer has in common."""

import asyncio
import ipaddress
import logging
import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from importlib.resources import files

from aiohttp import web
from aiohttp.typedefs import Handler

from placement_worker.events.urls import base_url
from placement_worker.observe.census import Census
from placement_worker.observe.observer import ListenError, NotServingError, WorkerView
from placement_worker.observe.prometheus import CONTENT_TYPE, exposition
from placement_worker.observe.series import AnyFamily
from placement_worker.observe.web.api import Api, RefusalError, answer
from placement_worker.observe.web.details import Details
from placement_worker.observe.web.directory import Directory, ElsewhereError
from placement_worker.observe.web.lists import Lists
from placement_worker.observe.web.overview import Overviews
from placement_worker.observe.web.ration import Ration
from placement_worker.observe.web.recent import Recent

log = logging.getLogger(__name__)

USUAL_PORT = 8080
_PATIENCE_SECONDS = 10.0
_STATIC = files(__package__).joinpath("static")
_ASSETS = {
    "/": ("index.html", "text/html"),
    "/page/page.css": ("page.css", "text/css"),
    "/page/icon.svg": ("icon.svg", "image/svg+xml"),
    **{f"/page/{it.name}": (it.name, "text/javascript") for it in _STATIC.iterdir() if it.name.endswith(".js")},
}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
    "Server": "placement-worker",
}
_OWN_NAMES = web.AppKey("own_names", set[str])  # empty: any name is served


def application(
    worker: WorkerView,
    directory: Directory,
    census: Census,
    recent: Recent,
    collect: Callable[[], Awaitable[list[AnyFamily]]],
) -> web.Application:
    async def health(_: web.Request) -> web.Response:
        return answer({"alive": True})

    async def metrics(_: web.Request) -> web.Response:
        return web.Response(body=exposition(await collect()), headers={"Content-Type": CONTENT_TYPE})

    @web.middleware
    async def redirect(request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            await api.check_parameters(request)
            return await handler(request)
        except ElsewhereError as elsewhere:
            response = answer({"error": str(elsewhere)}, 307)
            response.headers["Location"] = directory.location(elsewhere, request)
            return response

    api = Api(worker, directory, census)
    ration = Ration(api)
    overviews, lists, details = Overviews(api, ration, recent), Lists(ration), Details(ration, recent)
    routes: dict[str, Handler] = {
        "/healthz": health,
        "/readyz": api.readiness,
        "/metrics": metrics,
        "/api/worker": api.worker,
        "/api/workers": api.workers,
        "/api/cells": api.cells,
        "/api/cell": api.cell,
        "/api/nodes": api.nodes,
        "/api/node": api.node,
        "/api/queues": api.queues,
        "/api/policy": api.policy,
        "/api/jobs": api.jobs,
        "/api/job": api.job,
        "/api/tasks": api.tasks,
        "/api/task": api.task,
        "/page/overview": overviews.overview,
        "/page/owner": api.owner,
        "/page/node": overviews.node,
        "/page/queues": overviews.queues,
        "/page/reclaim": overviews.reclaim,
        "/page/nodes": lists.nodes,
        "/page/jobs": lists.jobs,
        "/page/waiting": lists.waiting,
        "/page/find": details.find,
        "/page/details": details.details,
    }
    for path, (name, kind) in _ASSETS.items():
        routes[path] = partial(_asset, _STATIC.joinpath(name).read_bytes(), kind)
    app = web.Application(middlewares=[_guard, redirect])
    app.add_routes(web.get(path, handler) for path, handler in routes.items())
    app.on_response_prepare.append(_add_headers)
    return app


@asynccontextmanager
async def serving(app: web.Application, address: str, advertise_url: str = "auto") -> AsyncIterator[str | None]:
    """`address` is HOST:PORT, or `auto`: the usual port on loopback, else any free one. Gives the URL to advertise."""
    app[_OWN_NAMES] = set()
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1, handler_cancellation=True)
    await runner.setup()
    try:
        host = await _listen(runner, address)
        url = None
        if runner.addresses:
            port = runner.addresses[0][1]
            wildcard = ipaddress.ip_address(runner.addresses[0][0]).is_unspecified
            url = _advertised(advertise_url, socket.gethostname() if wildcard else host, port)
            log.info("serving HTTP", extra={"url": _url(host, port), "advertised": url})
        if all(_is_loopback(bound[0]) for bound in runner.addresses):
            app[_OWN_NAMES].update(("localhost", host.lower()))
            if url:  # a proxy's, which redirects lead to
                app[_OWN_NAMES].add(_host_name(url.split("/")[2]))
        yield url
    finally:
        await runner.cleanup()


def _url(host: str, port: int) -> str:
    return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"


def _advertised(setting: str, host: str, port: int) -> str | None:
    if setting == "off":
        return None
    try:
        return base_url(_url(host, port) if setting == "auto" else setting)
    except ValueError:
        log.warning("no address to advertise", extra={"cause": f"{host!r} makes no URL: set advertise_url"})
        return None


async def _listen(runner: web.AppRunner, address: str) -> str:
    if address == "auto":
        for number in (USUAL_PORT, 0):
            with suppress(OSError):
                await web.TCPSite(runner, "127.0.0.1", number).start()
                break
        else:
            log.warning("no HTTP server", extra={"cause": "no port can be had on 127.0.0.1"})
        return "127.0.0.1"
    host, _, port = address.rpartition(":")
    try:
        await web.TCPSite(runner, host.strip("[]"), int(port)).start()
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise ListenError(f"can't serve HTTP on {address} ({cause}): give --http another address, or off") from None
    return host.strip("[]")


@web.middleware
async def _guard(request: web.Request, handler: Handler) -> web.StreamResponse:
    # Any web site can point a name of its own at 127.0.0.1, and would then read this server through the browser.
    names, name = request.app[_OWN_NAMES], _host_name(request.host)
    if names and name not in names and not _is_loopback(name):
        return answer({"error": "this server is on loopback, so it answers only to localhost and its address"}, 403)
    try:
        async with asyncio.timeout(_PATIENCE_SECONDS):
            return await handler(request)
    except RefusalError as refusal:
        return answer({"error": refusal.message}, refusal.status)
    except NotServingError as error:
        return answer({"error": str(error)}, 503)
    except TimeoutError:
        return answer({"error": "the partition is in a long round or commit: try again"}, 503)


async def _add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)


async def _asset(body: bytes, kind: str, _: web.Request) -> web.Response:
    return web.Response(body=body, content_type=kind, charset="utf-8")


def _host_name(header: str) -> str:
    name = header[1:].partition("]")[0] if header.startswith("[") else header.partition(":")[0]
    return name.lower()


def _is_loopback(name: str) -> bool:
    try:
        return ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False
