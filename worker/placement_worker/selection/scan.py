"""The scan defines the best node: all filters and scorers over all nodes. Every shortcut must agree with it."""

from collections.abc import Sequence

import numpy as np

from placement_worker.cluster.cluster import Cluster
from placement_worker.cluster.columns import NO_ROW, Column
from placement_worker.rules.filter import Filter, passing
from placement_worker.rules.scorer import Scorer
from placement_worker.selection.costs import cheapest, cost_columns


def scan(cluster: Cluster, filters: Sequence[Filter], scorers: Sequence[Scorer], among: Column | None) -> int:
    """The best of these rows, which come in id order, or of all. `NO_ROW` if none passes."""
    if among is not None and len(among) < 2:
        row: int = among.item(0) if len(among) else NO_ROW
        for each in filters if len(among) else ():
            if not each.passes(row):
                return NO_ROW
        return row
    rows = cluster.every if among is None else among
    passes = passing(filters, rows)
    if (count := np.count_nonzero(passes)) < 2:
        return NO_ROW if not count else int(passes.argmax() if among is None else among[passes.argmax()])
    columns = cost_columns(passes, scorers, rows)
    if among is None:
        whole = cluster.whole()
        return int(whole.rows[cheapest([column[whole.selector] for column in columns])])
    return int(among[cheapest(columns)])
