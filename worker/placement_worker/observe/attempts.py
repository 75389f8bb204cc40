"""A task's live attempts, with what updates have changed, for `explain` and the API."""

from typing import Any

import msgspec

from placement_worker.engine.query.facts import TaskInfo
from placement_worker.engine.query.view import CellView


def updated_fields(view: CellView, info: TaskInfo) -> tuple[str, ...]:
    tasks = view.state.cluster.placed if info.state == "placed" else view.state.queue.waiting
    updates = tasks[info.task].updates
    return () if updates is None else updates.changed


def attempts_as_json(view: CellView, task: str) -> list[dict[str, Any]]:
    return [
        msgspec.to_builtins(info) | ({"updated": fields} if (fields := updated_fields(view, info)) else {})
        for info in view.task(task)
    ]
