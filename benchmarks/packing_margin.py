"""The packing experiment, judged against the published figures of FGD."""

from collections.abc import Iterator
from statistics import fmean

from benchmarks import packing
from benchmarks.bench import Bench
from benchmarks.figures import Figure, Target


def margins(bench: Bench) -> Iterator[Figure]:
    seeds = bench.size(packing.SEEDS)
    allocated = packing.measure(bench.openb_folder(), seeds)
    margin = {name: row["defrag"] - packing.PUBLISHED[name]["FGD"] for name, row in allocated.items()}
    worst = min(margin, key=margin.__getitem__)
    title, unit = "GPU capacity allocated by `defrag`", "points above FGD"
    yield Figure(f"{title}, on its worst list", margin[worst], unit, Target("at least", 0), f"`{worst}`")
    yield Figure(
        f"{title}, on average",
        fmean(margin.values()),
        unit,
        Target("at least", 0.3),
        f"{len(margin)} lists, {seeds} seeds",
        appendix=packing.table(allocated),
    )
