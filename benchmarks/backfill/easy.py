"""The yardstick: EASY backfilling over one pool of processors. It shares no code with the engine."""

import math
from collections import deque
from collections.abc import Sequence

from benchmarks.backfill.jobs import PROCESSORS, Job


def easy(jobs: Sequence[Job], processors: int = PROCESSORS) -> list[int]:
    """When each job starts. They start in order, but one may go early if that can't delay the first that waits."""
    coming = deque(range(len(jobs)))
    queue: list[int] = []
    running: list[int] = []
    starts = [0] * len(jobs)
    while coming or queue:
        ends = [starts[index] + jobs[index].runtime for index in running]
        now = min([*ends, jobs[coming[0]].arrival] if coming else ends)
        running = [index for index, end in zip(running, ends, strict=True) if end > now]
        while coming and jobs[coming[0]].arrival == now:
            queue.append(coming.popleft())
        free = processors - sum(jobs[index].processors for index in running)
        shadow, extra = math.inf, 0
        waiting: list[int] = []
        for index in queue:
            job = jobs[index]
            taken_then = job.processors if now + job.declared > shadow else 0
            if job.processors <= free and taken_then <= extra:
                starts[index], free, extra = now, free - job.processors, extra - taken_then
                running.append(index)
                continue
            if not waiting:
                promised = [(starts[other] + jobs[other].declared, jobs[other].processors) for other in running]
                shadow, extra = _shadow(job.processors - free, promised)
            waiting.append(index)
        queue = waiting
    return starts


def _shadow(lacking: int, promised: list[tuple[int, int]]) -> tuple[int, int]:
    """When that many processors will have been freed, and how many more than that."""
    surpluses = ((time, sum(size for end, size in promised if end <= time) - lacking) for time, _ in sorted(promised))
    return next((time, extra) for time, extra in surpluses if extra >= 0)
