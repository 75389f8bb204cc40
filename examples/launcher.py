"""A launcher that honours `after` and survives its own restart.

python examples/launcher.py launcher-state

A task "runs" while a file for it exists in the folder's `running`. Put your container engine in `start`, `resize`
and `stop`.
"""

import argparse
import asyncio
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import msgspec

from placement_worker import AnyDecision, NodeStatus, TaskAssigned, TaskEvicted, TaskRef, TaskReleased, TaskUpdated
from placement_worker.client import Client, Connection, TaskRelease


class Books(msgspec.Struct):
    """What must outlive the process. The bookmark is saved with the rest, so no decision is lost or taken twice."""

    bookmark: str | None = None
    to_start: list[TaskAssigned] = []
    to_stop: list[TaskRef] = []


class Launcher:
    def __init__(self, client: Client, cell: str, folder: Path, stop_seconds: float) -> None:
        self._client, self._cell, self._stop_seconds = client, cell, stop_seconds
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

    async def stop(self, ref: TaskRef) -> None:
        print(f"stopping {ref.task!r} attempt {ref.attempt}", flush=True)
        await asyncio.sleep(self._stop_seconds)
        self._marker(ref).unlink(missing_ok=True)

    async def run(self) -> None:
        books = self._books
        async with self._client.decisions(self._cell, bookmark=books.bookmark) as stream, asyncio.TaskGroup() as group:
            for ref in books.to_stop:
                group.create_task(self._stop_and_release(ref))
            self._advance()
            async for delivery in stream:
                if ended := self._note(delivery.decision):
                    group.create_task(self._stop_and_release(ended))
                books.bookmark = stream.bookmark
                self._advance()

    def _note(self, decision: AnyDecision) -> TaskRef | None:
        """The attempt to stop, if the decision ends one."""
        if isinstance(decision, NodeStatus):
            return None  # a lost node's tasks get evictions of their own
        books, ref = self._books, TaskRef(decision.task, decision.attempt)
        if isinstance(decision, TaskAssigned):
            books.to_start.append(decision)
        elif isinstance(decision, TaskUpdated) and decision.resources is not None:
            for each in books.to_start:
                if TaskRef(each.task, each.attempt) == ref:
                    each.resources = decision.resources
            if self._marker(ref).exists():
                self.resize(ref, decision.resources)
        elif isinstance(decision, TaskEvicted | TaskReleased):
            books.to_start = [each for each in books.to_start if TaskRef(each.task, each.attempt) != ref]
            books.to_stop.append(ref)
            return ref
        return None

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
        partial = self._file.with_suffix(".partial")
        partial.write_bytes(msgspec.json.encode(books))
        partial.replace(self._file)

    def _marker(self, ref: TaskRef) -> Path:
        return self._running / f"{quote(ref.task, safe='')}.{ref.attempt}"


async def launch(connection: Connection, cell: str, folder: Path, stop_seconds: float) -> None:
    async with Client(connection) as client:
        await Launcher(client, cell, folder, stop_seconds).run()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--stop-seconds", type=float, default=2, help="how long a task takes to stop")
    parser.add_argument("--cell", default="example")
    parser.add_argument("--bootstrap-servers", default="127.0.0.1:9092")
    parser.add_argument("--prefix", default="placement")
    given = parser.parse_args()
    connection = Connection(bootstrap_servers=given.bootstrap_servers, prefix=given.prefix)
    with suppress(KeyboardInterrupt):
        asyncio.run(launch(connection, given.cell, given.folder, given.stop_seconds))


if __name__ == "__main__":
    main()
