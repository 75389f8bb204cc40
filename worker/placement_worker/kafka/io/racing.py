"""Asking several servers in turn without waiting for a silent one."""

import asyncio
from collections.abc import Callable, Coroutine, Iterable
from functools import partial
from typing import Any, TypeVar

T = TypeVar("T")

HEAD_START_SECONDS = 0.15


async def first_success(
    attempts: Iterable[Callable[[], Coroutine[Any, Any, T]]], discard: Callable[[T], object] = lambda _: None
) -> T:
    """Start each attempt once the one before has failed or had its head start. `discard` gets surplus results.

    There must be at least one. If all fail, this raises an ExceptionGroup with their errors in order.
    """
    waiting = list(attempts)[::-1]
    started: list[asyncio.Task[T]] = []
    running: set[asyncio.Task[T]] = set()
    try:
        while waiting or running:
            if waiting:
                started.append(asyncio.create_task(waiting.pop()()))
                running.add(started[-1])
            timeout = HEAD_START_SECONDS if waiting else None
            done, running = await asyncio.wait(running, timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
            for task in done:
                if task.exception() is None:
                    started.remove(task)
                    return task.result()
        failures = [error for task in started if isinstance(error := task.exception(), Exception)]
        raise ExceptionGroup("every attempt failed", failures)
    finally:
        for task in started:
            task.cancel()
            task.add_done_callback(partial(_dispose, discard))


def _dispose(discard: Callable[[T], object], task: asyncio.Task[T]) -> None:
    if not task.cancelled() and task.exception() is None:
        discard(task.result())
