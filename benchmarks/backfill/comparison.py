"""The engine's waits as multiples of EASY's, on the same logs with the same declared times."""

from collections.abc import Iterator, Sequence

from benchmarks.backfill.easy import easy
from benchmarks.backfill.jobs import Job, overstated, waits
from benchmarks.backfill.lublin import lublin
from benchmarks.backfill.replay import Shape, replay, single_processors, whole_nodes
from benchmarks.backfill.swf import read_swf
from benchmarks.bench import Bench
from benchmarks.figures import Figure, Target, number

JOBS = 10_000  # as in the published log. On 1,000, one job that starts a minute later can move a mean by half
OVERSTATED = 5


def against_easy(bench: Bench) -> Iterator[Figure]:
    count = bench.size(JOBS, least=40)
    sources = {f"{count:,} jobs": [lublin(0, count)]}
    if bench.swf:
        jobs = read_swf(bench.swf)
        sources[f"`{bench.swf.name}`"] = [jobs[: bench.size(len(jobs))]]
    for source, logs in sources.items():
        loose = [overstated(log, OVERSTATED, seed) for seed, log in enumerate(logs)]
        yield from compare(f"{source}, exact times", logs, single_processors, judged=True)
        yield from compare(f"{source}, times up to {OVERSTATED} × too long", loose, single_processors)
        # These have no target, since EASY's pool has no nodes that a small job could break up.
        yield from compare(f"{source}, whole-node members, exact times", logs, whole_nodes)
        yield from compare(f"{source}, whole-node members, times up to {OVERSTATED} × too long", loose, whole_nodes)


def compare(case: str, logs: Sequence[Sequence[Job]], shape: Shape, judged: bool = False) -> Iterator[Figure]:
    """Over the jobs of all the logs together."""
    jobs = [job for log in logs for job in log]
    ours = waits(jobs, [start for log in logs for start in replay(log, shape)])
    theirs = waits(jobs, [start for log in logs for start in easy(log)])
    for measure, found, yardstick, unit, bound in [
        ("Mean wait", ours.mean, theirs.mean, " s", 1.1),
        ("Mean bounded slowdown", ours.slowdown, theirs.slowdown, "", 1.1),
        ("Longest wait", ours.longest, theirs.longest, " s", 1.25),
    ]:
        ratio = max(found, 1) / max(yardstick, 1)  # on a light log, nobody waits
        detail = f"{number(found)}{unit} against {number(yardstick)}{unit}"
        yield Figure(f"{measure}: {case}", ratio, "× EASY's", Target("at most", bound) if judged else None, detail)
