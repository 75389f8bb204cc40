"""A launcher that honours `after` and `start_first`, follows advice, and survives its own restart.

python examples/launcher.py launcher-state

A task "runs" while a file for it exists in the folder's `running`. Put your container engine in `start`, `resize`,
`until_healthy` and `stop`.

To follow advice it sends the task's next attempt. No decision repeats a request's rules, so it takes them from
`metadata.request`. Yours would look them up where it keeps its tasks.
"""

import argparse
import asyncio
import os
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

import msgspec

from placement_worker import (
    AnyDecision,
    NodeStatus,
    TaskAssigned,
    TaskEvicted,
    TaskMove,
    TaskRef,
    TaskReleased,
    TaskUpdated,
)
from placement_worker.client import Client, Connection, RejectedError, TaskRelease


class Handover(msgspec.Struct):
    """A task that was replaced under `start_first`. It runs until an attempt of `successor` is healthy."""

    old: TaskRef
    successor: str


class Books(msgspec.Struct):
    """What must outlive the process. The bookmark is saved with the rest, so no decision is lost or taken twice."""

    bookmark: str | None = None
    to_start: list[TaskAssigned] = []
    to_stop: list[TaskRef] = []
    handovers: list[Handover] = []
    to_check: list[TaskRef] = []  # started, and a handover waits for their health


class Launcher:
    def __init__(self, client: Client, cell: str, folder: Path, stop_seconds: float, health_seconds: float) -> None:
        self._client, self._cell, self._jobs = client, cell, asyncio.TaskGroup()
        self._stop_seconds, self._health_seconds = stop_seconds, health_seconds
        self._running, self._file = folder / "running", folder / "books.json"
        self._running.mkdir(parents=True, exist_ok=True)
        self._books = msgspec.json.decode(self._file.read_bytes(), type=Books) if self._file.exists() else Books()

    # A crash may come between an action and its saving, so doing any of these twice must be harmless.

    def start(self, assigned: TaskAssigned) -> None:
        self._marker(TaskRef(assigned.task, assigned.attempt)).write_bytes(msgspec.json.encode(assigned.resources))
        print(f"started {assigned.task!r} attempt {assigned.attempt} on {assigned.node!r}", flush=True)

    def resize(self, ref: TaskRef, resources: dict[str, int | float | str]) -> None:
        self._marker(ref).write_bytes(msgspec.json.encode(resources))
        print(f"resized {ref.task!r} attempt {ref.attempt} to {resources}", flush=True)

    async def until_healthy(self, ref: TaskRef) -> None:
        await asyncio.sleep(self._health_seconds)

    async def stop(self, ref: TaskRef) -> None:
        print(f"stopping {ref.task!r} attempt {ref.attempt}", flush=True)
        await asyncio.sleep(self._stop_seconds)
        self._marker(ref).unlink(missing_ok=True)

    async def run(self) -> None:
        books = self._books
        async with self._client.decisions(self._cell, bookmark=books.bookmark) as stream, self._jobs:
            for ref in books.to_stop:
                self._jobs.create_task(self._stop_and_release(ref))
            for ref in books.to_check:
                self._jobs.create_task(self._hand_over(ref))
            self._advance()
            async for delivery in stream:
                if isinstance(delivery.decision, TaskMove):
                    await self._follow(delivery.decision)  # before the bookmark passes it: a repeat is ignored
                else:
                    self._note(delivery.decision)
                books.bookmark = stream.bookmark
                self._advance()

    def _note(self, decision: AnyDecision) -> None:
        if isinstance(decision, NodeStatus):
            return  # a lost node's tasks get evictions of their own
        books, ref = self._books, TaskRef(decision.task, decision.attempt)
        if isinstance(decision, TaskAssigned):
            books.to_start.append(decision)
            # Once its node has been down, a kept task has lost its room and may be in the way.
            self._end_handovers([each for each in books.handovers if each.old in decision.after])
        elif isinstance(decision, TaskUpdated) and decision.resources is not None:
            for each in books.to_start:
                if TaskRef(each.task, each.attempt) == ref:
                    each.resources = decision.resources
            if self._marker(ref).exists():
                self.resize(ref, decision.resources)
        elif isinstance(decision, TaskEvicted | TaskReleased):
            self._note_end(ref, decision)

    def _note_end(self, ref: TaskRef, decision: TaskEvicted | TaskReleased) -> None:
        books = self._books
        books.to_start = [each for each in books.to_start if TaskRef(each.task, each.attempt) != ref]
        books.to_check = [each for each in books.to_check if each != ref]
        if isinstance(decision, TaskEvicted) and decision.reason == "replaced" and decision.by is not None:
            for each in books.handovers:
                if each.successor == ref.task:
                    each.successor = decision.by.task
            if decision.handover == "start_first":
                books.handovers.append(Handover(ref, decision.by.task))
                return
        self._begin_to_stop(ref)

    async def _follow(self, move: TaskMove) -> None:
        ref = TaskRef(move.task, move.attempt)
        sizes = [each.resources for each in self._books.to_start if TaskRef(each.task, each.attempt) == ref]
        if self._marker(ref).exists():
            sizes.append(msgspec.json.decode(self._marker(ref).read_bytes()))
        if not sizes:
            return  # another launcher's, such as an adopted task
        rules = (move.metadata or {}).get("request", {})
        if not isinstance(rules, dict):
            print(f"can't move {move.task!r}, as its metadata.request is no object", flush=True)
            return
        request: dict[str, Any] = {"max_disrupted": 1} if move.job else {}  # a late acceptance waits for the budget
        request |= rules
        request |= {"type": "task.request", "cell": move.cell, "task": move.task, "attempt": move.attempt + 1}
        request |= {"job": move.job, "queue": move.queue, "metadata": move.metadata, "resources": sizes[0]}
        try:
            await self._client.send(request | {"preferred_node": move.to})
        except RejectedError as error:
            print(f"can't move {move.task!r}, as its metadata.request is wrong: {str(error)!r}", flush=True)

    async def _hand_over(self, new: TaskRef) -> None:
        await self.until_healthy(new)
        if new in self._books.to_check:  # or else it has ended meanwhile
            self._books.to_check.remove(new)
            self._end_handovers([each for each in self._books.handovers if each.successor == new.task])
            self._advance()

    def _end_handovers(self, handovers: list[Handover]) -> None:
        for each in handovers:
            self._books.handovers.remove(each)
            self._begin_to_stop(each.old)

    def _begin_to_stop(self, ref: TaskRef) -> None:
        self._books.to_stop.append(ref)
        self._jobs.create_task(self._stop_and_release(ref))

    async def _stop_and_release(self, ref: TaskRef) -> None:
        await self.stop(ref)
        await self._client.send(TaskRelease(cell=self._cell, task=ref.task, attempt=ref.attempt))
        self._books.to_stop.remove(ref)
        self._advance()

    def _advance(self) -> None:
        """Start each task whose `after` have all stopped, and save the books."""
        books = self._books
        for assigned in list(books.to_start):
            if not any(self._marker(ref).exists() for ref in assigned.after):
                self.start(assigned)
                books.to_start.remove(assigned)
                if any(each.successor == assigned.task for each in books.handovers):
                    books.to_check.append(new := TaskRef(assigned.task, assigned.attempt))
                    self._jobs.create_task(self._hand_over(new))
        partial = self._file.with_suffix(".partial")
        partial.write_bytes(msgspec.json.encode(books))
        partial.replace(self._file)

    def _marker(self, ref: TaskRef) -> Path:
        return self._running / f"{quote(ref.task, safe='')}.{ref.attempt}"


async def launch(connection: Connection, cell: str, folder: Path, stop_seconds: float, health_seconds: float) -> None:
    async with Client(connection) as client:
        await Launcher(client, cell, folder, stop_seconds, health_seconds).run()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--stop-seconds", type=float, default=2, help="how long a task takes to stop")
    parser.add_argument("--health-seconds", type=float, default=2, help="how long a new task takes to be healthy")
    parser.add_argument("--cell", default="example")
    parser.add_argument("--bootstrap-servers", default=os.environ.get("PLACEMENT_BOOTSTRAP_SERVERS", "127.0.0.1:9092"))
    parser.add_argument("--prefix", default=os.environ.get("PLACEMENT_PREFIX", "placement"))
    given = parser.parse_args()
    connection = Connection(bootstrap_servers=given.bootstrap_servers, prefix=given.prefix)
    with suppress(KeyboardInterrupt):
        asyncio.run(launch(connection, given.cell, given.folder, given.stop_seconds, given.health_seconds))


if __name__ == "__main__":
    main()
