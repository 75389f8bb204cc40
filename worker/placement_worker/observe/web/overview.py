"""What every open page asks for: a cell's totals, map, reasons, recent decisions and queues."""

from hashlib import blake2b
from typing import NamedTuple

import msgspec
from aiohttp import web

from placement_worker.engine.query.facts import NodeInfo, QueueInfo
from placement_worker.engine.query.view import CellView
from placement_worker.observe.queues import has_queues, resources_of
from placement_worker.observe.web.api import Api, RefusalError, answer, cell_of, now, whole_number
from placement_worker.observe.web.node_map import lay_out, node_map
from placement_worker.observe.web.paging import page_of
from placement_worker.observe.web.ration import Ration
from placement_worker.observe.web.recent import Recent


class _Made(NamedTuple):
    parts: dict[str, msgspec.Raw]
    ids: msgspec.Raw  # of the nodes, in the order of the map
    layout: str  # changes when they do
    queues: list[QueueInfo]


class Overviews:
    def __init__(self, api: Api, ration: Ration, recent: Recent) -> None:
        self._api, self._ration, self._recent = api, ration, recent

    async def overview(self, request: web.Request) -> web.Response:
        """The ids of the map's nodes are left out if the page has them, which it shows by their `layout`."""
        made = await self._shared(request)
        ids = None if request.query.get("layout") == made.layout else made.ids
        return answer({**made.parts, "layout": made.layout, "ids": ids})

    async def queues(self, request: web.Request) -> web.Response:
        """Some of the queues that were read for the overview, so that filtering takes no look at the cell."""
        offset, text = whole_number(request, "offset", 0), request.query.get("find", "").strip().casefold()
        least_waiting = whole_number(request, "waiting", 0)
        queues = (await self._shared(request)).queues
        found = [each for each in queues if each.waiting >= least_waiting and text in each.queue.casefold()]
        return answer(page_of(found, offset))

    async def reclaim(self, request: web.Request) -> web.Response:
        """The last time that a task lost its room to another queue, or null."""
        return answer(self._recent.reclaim(cell_of(request), request.query.get("task", "")))

    async def node(self, request: web.Request) -> web.Response:
        """A node by its id, or else by its position on the map as it is now. No drain is looked into."""
        name, position = request.query.get("node"), whole_number(request, "position", 0)

        def look(view: CellView) -> NodeInfo | None:
            if name is not None:
                return view.node(name)
            rows = lay_out(view.state.cluster).rows
            return view.node(view.state.cluster.node_at(int(rows[position])).id) if position < len(rows) else None

        if (node := await self._api.read(cell_of(request), look)) is None:
            raise RefusalError(404, "that node has left")
        return answer(node)

    async def _shared(self, request: web.Request) -> _Made:
        resource = request.query.get("resource")
        return await self._ration.share(cell_of(request), ("map", resource), lambda view: self._make(view, resource))

    def _make(self, view: CellView, resource: str | None) -> _Made:
        moment, cluster = now(), view.state.cluster
        queues = view.queues(moment) if has_queues(view.state) else []
        overview = {
            "time": moment // 1000,
            "summary": view.summary(),
            "map": node_map(cluster, resource),
            "waiting": view.waiting_groups(moment),
            "recent": self._recent.of(view.state.name),
            "queues": {"total": len(queues), "resources": resources_of(queues)},
        }
        parts = {name: msgspec.Raw(msgspec.json.encode(part)) for name, part in overview.items()}
        ids = msgspec.json.encode([cluster.node_at(row).id for row in lay_out(cluster).rows.tolist()])
        return _Made(parts, msgspec.Raw(ids), blake2b(ids, digest_size=8).hexdigest(), queues)
