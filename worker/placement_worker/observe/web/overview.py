"""What the page asks for. Open pages share an answer, and the more it cost to make, the longer it is kept."""

import time
from typing import NamedTuple

import msgspec
from aiohttp import web

from placement_worker.engine.query.facts import NodeInfo
from placement_worker.engine.query.view import CellView
from placement_worker.observe.web.api import Api, RefusalError, answer, cell_of, now, whole_number
from placement_worker.observe.web.node_map import lay_out, node_map
from placement_worker.observe.web.recent import Recent

_SHARE_OF_TIME = 0.02  # the most that one overview, however often it is asked for, takes from placing
_SHORTEST_SECONDS = 0.5
_LONGEST_SECONDS = 30.0
_KEPT = 32


class _Made(NamedTuple):
    body: msgspec.Raw
    fresh_until: float


class Overviews:
    def __init__(self, api: Api, recent: Recent) -> None:
        self._api, self._recent = api, recent
        self._made: dict[tuple[str, str | None], _Made] = {}

    async def overview(self, request: web.Request) -> web.Response:
        key = cell, resource = cell_of(request), request.query.get("resource")

        def fresh() -> _Made | None:
            made = self._made.get(key)
            return made if made and time.monotonic() < made.fresh_until else None

        def look(view: CellView) -> _Made:
            made = self._made[key] = fresh() or self._make(view, resource)  # another page may have been first
            if len(self._made) > _KEPT:
                del self._made[next(iter(self._made))]
            return made

        return answer((fresh() or await self._api.read(cell, look)).body)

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
        overview = {
            "time": moment // 1000,
            "summary": view.summary(),
            "map": node_map(view.state.cluster, resource),
            "waiting": view.waiting_groups(moment),
            "recent": self._recent.of(view.state.name),
        }
        body = msgspec.Raw(msgspec.json.encode(overview))
        seconds = min(max((time.thread_time() - began) / _SHARE_OF_TIME, _SHORTEST_SECONDS), _LONGEST_SECONDS)
        return _Made(body, time.monotonic() + seconds)
