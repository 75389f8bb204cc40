"""A lower bound on what a gang would evict in each value of `within`, so that most values need no try."""

from collections.abc import Sequence

import numpy as np

from placement_worker.cluster.preemptible import LARGEST
from placement_worker.cluster.task import NO_PRIORITY, NO_REACH
from placement_worker.engine.scheduling.prospect import Prospect
from placement_worker.rules.preemption import Cost

_ROUNDING = 1e-6


def least_damage(prospect: Prospect, codes: Sequence[int]) -> list[Cost]:
    """The top priority and the number of victims that the most numerous kind of member needs by itself."""
    cluster, domains = prospect.state.cluster, prospect.domains
    # Under counting rules a victim can open nodes other than its own, and among queues more than priority counts.
    if len(codes) < 2 or prospect.has_counting_rules or prospect.cycle.rank is not None:
        return [(NO_REACH, 0)] * len(codes)
    now, then, index, rows = prospect.free.demands[0], prospect.at_most.demands[0], cluster.preemptible, cluster.every
    names = [name for name, _ in now.kind.needs if name in cluster.listed]
    index.refresh(cluster.at_row, names)

    victims_a_place = np.zeros(len(now.places))
    for name in names:
        if (need := now.needs.get((name, now.kind.compiled.spec.revocable))) is not None:
            short = (now.places + 1.0) * need.amount - np.maximum(need.room, 0)
            victims_a_place = np.maximum(victims_a_place, short / np.maximum(index.amounts(name)[LARGEST, rows], 1))
    gainers = np.flatnonzero(then.places > now.places)
    top, rate = np.full(domains.count, NO_PRIORITY), np.full(domains.count, float(NO_PRIORITY))
    np.minimum.at(top, domains.codes[gainers], index.lowest[gainers])
    np.minimum.at(rate, domains.codes[gainers], victims_a_place[gainers])

    lacking = now.count - prospect.free.places(now)
    return [
        (int(top[code]), int(np.ceil(lacking[code] * rate[code] - _ROUNDING))) if lacking[code] > 0 else (NO_REACH, 0)
        for code in codes
    ]
