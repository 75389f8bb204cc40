"""How scarce each node's GPUs are: the demand for them, as a multiple of the demand for the cell's average GPU."""

from collections.abc import Callable, Iterable

import numpy as np

from placement_worker.cluster.cluster import Cluster
from placement_worker.cluster.columns import Column
from placement_worker.events.model import GPU, Spec

_PAR = 64  # the price where demand is average; prices less than 1/64 apart are as good as equal
_MAX_PRICE = 2**12 - 1


def gpu_prices(cluster: Cluster, demand: Iterable[tuple[Spec, float]], admitted: Callable[[Spec], Column]) -> Column:
    """Each set of rules spreads its share of the demand evenly over the GPUs of the nodes that it admits."""
    rows = cluster.whole().rows
    gpus = cluster.capacity.amounts.get(GPU, cluster.capacity.nothing)[rows]
    total = int(gpus.sum())
    pressure = np.zeros(cluster.length)
    for rules, share in demand:
        mask = admitted(rules)
        if supply := int(gpus @ mask[rows]):
            pressure += mask * (share * total / supply)
    prices: Column = np.rint(pressure * _PAR).clip(1, _MAX_PRICE).astype(np.int64)
    return prices
