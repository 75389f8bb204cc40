"""What the page asks for. Open pages share an answer, and the more it cost to make, the longer it is kept."""

import time
from typing import NamedTuple

import msgspec
from aiohttp import web

from placement_worker.engine.query.facts import NodeInfo, QueueInfo
from placement_worker.engine.query.view import CellView
from placement_worker.observe.queues import has_queues, resources_of
from placement_worker.observe.web.api import Api, RefusalError, answer, cell_of, now, whole_number
from placement_worker.observe.web.node_map import lay_out, node_map
from placement_worker.observe.web.recent import Recent

_SHARE_OF_TIME = 0.02  # the most that one overview, however often it is asked for, takes from placing
_SHORTEST_SECONDS = 0.5
_LONGEST_SECONDS = 30.0
_KEPT = 32
_QUEUES_SHOWN = 50


class _Made(NamedTuple):
    body: msgspec.Raw
    fresh_until: float
    queues: list[QueueInfo]


class Overviews:
    def __init__(self, api: Api, recent: Recent) -> None:
        self._api, self._recent = api, recent
        self._made: dict[tuple[str, str | None], _Made] = {}

    async def overview(self, request: web.Request) -> web.Response:
        return answer((await self._shared(request)).body)

    async def queues(self, request: web.Request) -> web.Response:
        """Some of the queues that were read for the overview, so that filtering takes no look at the cell."""
        offset, text = whole_number(request, "offset", 0), request.query.get("find", "").casefold()
        least_waiting = whole_number(request, "waiting", 0)
        queues = (await self._shared(request)).queues
        found = [each for each in queues if each.waiting >= least_waiting and text in each.queue.casefold()]
        offset = min(offset, max(0, len(found) - 1) // _QUEUES_SHOWN * _QUEUES_SHOWN)  # the list may have shrunk
        items = found[offset : offset + _QUEUES_SHOWN]
        return answer({"items": items, "offset": offset, "size": _QUEUES_SHOWN, "total": len(found)})

    async def reclaim(self, request: web.Request) -> web.Response:
        """The last time that a task lost its room to another queue, or null."""
        return answer(self._recent.reclaim(cell_of(request), request.query.get("task", "")))

    async def _shared(self, request: web.Request) -> _Made:
        key = cell, resource = cell_of(request), request.query.get("resource")

        def fresh() -> _Made | None:
            made = self._made.get(key)
            return made if made and time.monotonic() < made.fresh_until else None

        def look(view: CellView) -> _Made:
            made = self._made[key] = fresh() or self._make(view, resource)  # another page may have been first
            if len(self._made) > _KEPT:
                del self._made[next(iter(self._made))]
            return made

        return fresh() or await self._api.read(cell, look)

    async def node(self, request: web.Request) -> web.Response:
        """The node at a position on the map, which carries no ids."""
        position = whole_number(request, "position", 0)

        def look(view: CellView) -> NodeInfo | None:
            rows = lay_out(view.state.cluster).rows
            if position >= len(rows):
                raise RefusalError(404, "that node has left")
            return view.node(view.state.cluster.node_at(int(rows[position])).id)

        return answer(await self._api.read(cell_of(request), look))

    def _make(self, view: CellView, resource: str | None) -> _Made:
        began, moment = time.thread_time(), now()
        queues = view.queues(moment) if has_queues(view.state) else []
        overview = {
            "time": moment // 1000,
            "summary": view.summary(),
            "map": node_map(view.state.cluster, resource),
            "waiting": view.waiting_groups(moment),
            "recent": self._recent.of(view.state.name),
            "queues": {"total": len(queues), "resources": resources_of(queues)},
        }
        body = msgspec.Raw(msgspec.json.encode(overview))
        seconds = min(max((time.thread_time() - began) / _SHARE_OF_TIME, _SHORTEST_SECONDS), _LONGEST_SECONDS)
        return _Made(body, time.monotonic() + seconds, queues)
