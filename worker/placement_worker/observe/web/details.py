"""What the page's panel shows of one task, node, job or queue."""

from collections.abc import Callable

import msgspec
from aiohttp import web

from placement_worker.engine.query.facts import TaskInfo
from placement_worker.engine.query.tasks import TaskFilter, stopping
from placement_worker.engine.query.view import CellView
from placement_worker.observe.web.api import RefusalError, answer, cell_of, now, whole_number
from placement_worker.observe.web.paging import Shown, page_from
from placement_worker.observe.web.ration import Ration
from placement_worker.observe.web.recent import Recent


class Details:
    def __init__(self, ration: Ration, recent: Recent) -> None:
        self._ration, self._recent = ration, recent
        # Each takes an id and an offset into its tasks, and gives None if there is no such thing.
        self._kinds: dict[str, Callable[[CellView, str, int], object]] = {
            "task": self._task,
            "node": _node,
            "job": _job,
            "queue": _queue,
        }

    async def find(self, request: web.Request) -> web.Response:
        """All that has this id. An id may end in a space, so one that was pasted is tried as it is first."""
        text = request.query.get("id", "")

        def make(view: CellView) -> list[dict[str, str]]:
            names = dict.fromkeys((text, text.strip()))
            return [
                {"kind": kind, "id": name}
                for name in names
                for kind, describe in self._kinds.items()
                if describe(view, name, 0)
            ]

        return answer(await self._ration.share(cell_of(request), ("find", text), make))

    async def details(self, request: web.Request) -> web.Response:
        kind, name = request.query.get("kind", ""), request.query.get("id", "")
        offset = whole_number(request, "offset", 0)
        if kind not in self._kinds:
            raise RefusalError(400, f"kind: expected one of {', '.join(self._kinds)}")

        def make(view: CellView) -> msgspec.Raw:
            found = self._kinds[kind](view, name, offset)
            return msgspec.Raw(msgspec.json.encode({"time": now() // 1000, "found": found}))

        return answer(await self._ration.share(cell_of(request), (kind, name, offset), make))

    def _task(self, view: CellView, name: str, _: int) -> object:
        cell = view.state.name
        found = {
            "attempts": view.task(name),
            "why": view.explain(name, now()),
            "stopping": [
                {"attempt": ref.attempt, "node": stop.node} for ref, stop in stopping(view.state) if ref.task == name
            ],
            "endings": self._recent.endings(cell, name),
            "reclaim": self._recent.reclaim(cell, name),
        }
        return found if any(found.values()) else None


def _node(view: CellView, name: str, offset: int) -> object:
    if (node := view.node(name)) is None:
        return None
    return {"node": node, "blockers": view.blockers(name, now()), "tasks": _tasks(view, TaskFilter(node=name), offset)}


def _job(view: CellView, name: str, offset: int) -> object:
    if (job := view.job(name, now())) is None:
        return None
    return {"job": job, "tasks": _tasks(view, TaskFilter(job=name), offset)}


def _queue(view: CellView, name: str, _: int) -> object:
    return next((each for each in view.queues(now()) if each.queue == name), None)


def _tasks(view: CellView, wanted: TaskFilter, offset: int) -> Shown[TaskInfo]:
    return page_from(lambda first, limit: view.tasks(wanted, first, limit, now()), offset)
