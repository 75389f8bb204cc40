"""The page's lists of nodes, jobs and waiting tasks."""

from collections.abc import Callable, Hashable

import msgspec
from aiohttp import web

from placement_worker.engine.query.tasks import TaskFilter
from placement_worker.engine.query.view import CellView
from placement_worker.observe.web.api import RefusalError, answer, cell_of, now, whole_number
from placement_worker.observe.web.node_list import BY_RESOURCE, ORDERS, node_ids
from placement_worker.observe.web.paging import page_from, page_of
from placement_worker.observe.web.ration import Ration


class Lists:
    def __init__(self, ration: Ration) -> None:
        self._ration = ration

    async def nodes(self, request: web.Request) -> web.Response:
        find, order = _typed(request, "find"), request.query.get("order", "usage")
        descending = bool(whole_number(request, "descending", 1, most=1))
        if order not in ORDERS and not order.startswith(BY_RESOURCE):
            raise RefusalError(400, f"order: expected {', '.join(ORDERS)} or {BY_RESOURCE}NAME")

        def read(view: CellView, offset: int) -> object:
            ids = page_of(node_ids(view.state.cluster, find, order, descending), offset)
            return msgspec.structs.replace(ids, items=list(map(view.node, ids.items)))

        return await self._answer(request, (find, order, descending), read)

    async def jobs(self, request: web.Request) -> web.Response:
        find = _typed(request, "find")

        def read(view: CellView, offset: int) -> object:
            return page_from(lambda first, limit: view.jobs(first, limit, find, now()), offset)

        return await self._answer(request, find, read)

    async def waiting(self, request: web.Request) -> web.Response:
        job, queue = _typed(request, "job") or None, _typed(request, "queue") or None
        wanted = TaskFilter(job=job, queue=queue, states=("waiting",))

        def read(view: CellView, offset: int) -> object:
            return page_from(lambda first, limit: view.tasks(wanted, first, limit, now()), offset)

        return await self._answer(request, wanted, read)

    async def _answer(
        self, request: web.Request, question: Hashable, read: Callable[[CellView, int], object]
    ) -> web.Response:
        offset = whole_number(request, "offset", 0)

        def make(view: CellView) -> msgspec.Raw:
            return msgspec.Raw(msgspec.json.encode({"time": now() // 1000, "page": read(view, offset)}))

        return answer(await self._ration.share(cell_of(request), (request.path, question, offset), make))


def _typed(request: web.Request, name: str) -> str:
    return request.query.get(name, "").strip()
