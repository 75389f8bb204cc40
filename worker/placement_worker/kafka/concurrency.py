"""Starting and cancelling asyncio tasks as a group."""

import asyncio
from collections.abc import Coroutine


async def run_together(*routines: Coroutine[None, None, None]) -> None:
    """Run them until all have ended or one raises; then cancel the rest and raise that exception."""
    tasks = [asyncio.create_task(routine) for routine in routines]
    try:
        await asyncio.gather(*tasks)
    finally:
        await cancel(*tasks)


async def cancel(*tasks: asyncio.Task[None]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
