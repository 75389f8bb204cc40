"""The JSON routes. Ids are any text, so they travel in the query, where nothing is normalised away."""

import re
import time
from collections.abc import Callable
from contextlib import suppress
from importlib import metadata
from typing import TypeVar

import msgspec
from aiohttp import web

from placement_worker.engine import Engine
from placement_worker.engine.query.facts import Page
from placement_worker.engine.query.tasks import STATES, TaskFilter
from placement_worker.engine.query.view import CellView, view_of
from placement_worker.events.values import nearest, show
from placement_worker.observe.census import Census
from placement_worker.observe.observer import NotServingError, WorkerView
from placement_worker.observe.queues import subtree
from placement_worker.observe.web.directory import Directory, ElsewhereError

T = TypeVar("T")

_PAGE_SIZE = 100
_LARGEST_PAGE = 1000
_PAGED = ("cell", "offset", "limit")
_PARAMETERS = {
    "/api/worker": (),
    "/api/workers": (),
    "/api/cells": ("offset", "limit"),
    "/api/cell": ("cell",),
    "/api/policy": ("cell",),
    "/api/nodes": (*_PAGED, "order"),
    "/api/node": ("cell", "node"),
    "/api/queues": (*_PAGED, "queue"),
    "/api/jobs": (*_PAGED, "find"),
    "/api/job": ("cell", "job"),
    "/api/tasks": (*_PAGED, "job", "queue", "node", "label", "state"),
    "/api/task": ("cell", "task"),
}


class RefusalError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status, self.message = status, message


class Api:
    def __init__(self, worker: WorkerView, directory: Directory, census: Census) -> None:
        self._worker, self._directory, self._census = worker, directory, census
        self._version = metadata.version("placement-worker")

    async def read(self, cell: str, look: Callable[[CellView], T]) -> T:
        """Call `look` on the cell's committed state."""

        def look_inside(engine: Engine) -> T:
            if (view := view_of(engine, cell)) is None or view.state.is_unused:
                raise RefusalError(404, f"there is no cell {cell!r}")
            return look(view)

        return await self._worker.read(await self._settled_partition(cell), look_inside)

    async def check_parameters(self, request: web.Request) -> None:
        known = _PARAMETERS.get(request.path)
        if known is not None and (fault := _wrong_parameter(request, known)):
            if "cell" in known:  # its owner may run a later release, which knows the parameter
                await self._settled_partition(cell_of(request))
            raise RefusalError(400, fault)

    async def _settled_partition(self, cell: str) -> int:
        with suppress(ElsewhereError):
            return self._own_partition(cell)
        await self._directory.settled()
        return self._own_partition(cell)

    def _own_partition(self, cell: str) -> int:
        partition = self._worker.shard_of(cell)
        held = [status.partition for status in self._worker.partitions()]
        if partition is None or not (held or self._worker.ready):
            raise NotServingError("the worker is waiting for Kafka")
        if partition not in held:
            raise ElsewhereError(cell, partition)
        return partition

    async def workers(self, _: web.Request) -> web.Response:
        if self._directory.own_url:  # else there may be no URL to wait for
            await self._directory.settled()
        return answer({"workers": self._directory.workers()})

    async def owner(self, request: web.Request) -> web.Response:
        """For the page, whose script can't see where a redirect leads."""
        try:
            await self._settled_partition(cell_of(request))
        except ElsewhereError as elsewhere:
            return answer({"url": self._directory.owner(elsewhere, request)})
        return answer({"url": self._directory.own_url})

    async def readiness(self, _: web.Request) -> web.Response:
        return self._status(200 if self._worker.ready else 503)

    async def worker(self, _: web.Request) -> web.Response:
        return self._status(200)

    async def cells(self, request: web.Request) -> web.Response:
        offset, limit = _paging(request)
        cells = await self._census.take()
        items = tuple(
            {"cell": name, "partition": self._worker.shard_of(name), "nodes": nodes, "placed": placed, "waiting": waits}
            for name, (nodes, placed, waits, *_) in sorted(cells.items())[offset : offset + limit]
        )
        return answer(Page(items, offset, len(cells)))

    async def cell(self, request: web.Request) -> web.Response:
        return answer(await self.read(cell_of(request), CellView.summary))

    async def nodes(self, request: web.Request) -> web.Response:
        offset, limit = _paging(request)
        by_strategy = _choice(request, "order", "id", "strategy") == "strategy"
        return answer(await self.read(cell_of(request), lambda view: view.nodes(offset, limit, by_strategy)))

    async def node(self, request: web.Request) -> web.Response:
        name = _required(request, "node")
        node, blockers = await self.read(cell_of(request), lambda view: (view.node(name), view.blockers(name, now())))
        if node is None:
            raise RefusalError(404, f"there is no node {name!r}")
        return answer(msgspec.structs.asdict(node) | {"blockers": blockers})

    async def queues(self, request: web.Request) -> web.Response:
        offset, limit = _paging(request)
        top = request.query.get("queue")
        found = await self.read(cell_of(request), lambda view: view.queues(now()))
        if top is not None and not (found := subtree(found, top)):
            raise RefusalError(404, f"there is no queue {top!r}")
        return answer(Page(tuple(found[offset : offset + limit]), offset, len(found)))

    async def tasks(self, request: web.Request) -> web.Response:
        offset, limit = _paging(request)
        wanted = _task_filter(request)
        return answer(await self.read(cell_of(request), lambda view: view.tasks(wanted, offset, limit, now())))

    async def jobs(self, request: web.Request) -> web.Response:
        (offset, limit), text = _paging(request), request.query.get("find", "")
        return answer(await self.read(cell_of(request), lambda view: view.jobs(offset, limit, text, now())))

    async def job(self, request: web.Request) -> web.Response:
        name = _required(request, "job")
        if (job := await self.read(cell_of(request), lambda view: view.job(name, now()))) is None:
            raise RefusalError(404, f"job {name!r} has no waiting, placed or stopping task")
        return answer(job)

    async def policy(self, request: web.Request) -> web.Response:
        return answer(await self.read(cell_of(request), CellView.policy))

    async def task(self, request: web.Request) -> web.Response:
        name = _required(request, "task")
        attempts, why = await self.read(cell_of(request), lambda view: (view.task(name), view.explain(name, now())))
        if not attempts:
            raise RefusalError(404, f"task {name!r} is neither placed nor waiting")
        return answer({"attempts": attempts, "why": why})

    def _status(self, code: int) -> web.Response:
        partitions = [status._asdict() for status in self._worker.partitions()]
        standbys = [status._asdict() for status in self._worker.standbys()]
        problem = self._worker.problem
        body = {"ready": problem is None, "problem": problem, "version": self._version}
        return answer(body | {"partitions": partitions, "standbys": standbys}, code)


def answer(body: object, status: int = 200) -> web.Response:
    return web.Response(body=msgspec.json.encode(body), status=status, content_type="application/json")


def now() -> int:
    return time.time_ns() // 1000


def cell_of(request: web.Request) -> str:
    return request.query.get("cell", "default")


def whole_number(request: web.Request, name: str, default: int, most: int = 10**9) -> int:
    text = request.query.get(name, str(default))
    if not re.fullmatch(r"[0-9]{1,10}", text) or int(text) > most:
        raise RefusalError(400, f"{name}: expected a whole number from 0 to {most}")
    return int(text)


def _wrong_parameter(request: web.Request, known: tuple[str, ...]) -> str | None:
    """A filter that is misspelt, or given twice, would otherwise be passed over in silence."""
    # Programs may send one query to several routes. Where the answer is no list, that can't mislead them.
    accepted = known if "limit" in known else {name for names in _PARAMETERS.values() for name in names}
    for name in request.query:
        if name not in accepted:
            hint = f"; did you mean {nearest(name, known)}? It takes {', '.join(known)}" if known else ""
            return f"{show(name)} is no parameter of {request.path}{hint}"
        if name not in ("label", "state") and len(set(request.query.getall(name))) > 1:
            return f"{name}: given twice"
    return None


def _task_filter(request: web.Request) -> TaskFilter:
    query, labels = request.query, []
    for text in query.getall("label", ()):
        key, equals, value = text.partition("=")
        if not equals:
            raise RefusalError(400, "label: expected KEY=VALUE")
        labels.append((key, value))
    # With none of the later filters, it lists what it always has.
    given = query.getall("state", ["all" if query.keys() & {"job", "queue", "label"} else "placed"])
    if not {*given} <= {*STATES, "all"}:
        raise RefusalError(400, "state: expected placed, waiting, stopping or all")
    states = tuple(state for state in STATES if state in given or "all" in given)
    if "node" in query and states == ("waiting",):
        raise RefusalError(400, "node: a waiting task has none")
    return TaskFilter(query.get("job"), query.get("queue"), query.get("node"), tuple(labels), states)


def _paging(request: web.Request) -> tuple[int, int]:
    return whole_number(request, "offset", 0), whole_number(request, "limit", _PAGE_SIZE, _LARGEST_PAGE)


def _required(request: web.Request, name: str) -> str:
    if name not in request.query:
        raise RefusalError(400, f"{name}: required, as in ?{name}=ID")
    return request.query[name]


def _choice(request: web.Request, name: str, default: str, other: str) -> str:
    if (value := request.query.get(name, default)) not in (default, other):
        raise RefusalError(400, f"{name}: expected {default} or {other}")
    return value
