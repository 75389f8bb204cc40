"""The unit for the cost of an event in a cell's steady state: one *scan*."""

from collections.abc import Callable

import msgspec
import numpy as np

_REQUEST = b'{"type": "task.request", "task": "t", "job": "j", "resources": {"cpu": 1000, "memory": 4096}}'
_NODES, _CPU, _MEMORY = 5000, 64_000, 262_144
SCAN_TASKS = 10_000


def scan_seconds(clock: Callable[[], float], tasks: int = SCAN_TASKS) -> float:
    """What it costs to decode a request, choose among 5,000 nodes in one NumPy pass, and encode the answer."""
    cpu, memory, usage = np.full(_NODES, _CPU), np.full(_NODES, _MEMORY), np.zeros(_NODES)
    start = clock()
    for _ in range(tasks):
        need = msgspec.json.decode(_REQUEST)["resources"]
        row = int(np.where((cpu >= need["cpu"]) & (memory >= need["memory"]), usage, 9).argmin())
        cpu[row] -= need["cpu"]
        memory[row] -= need["memory"]
        usage[row] = 1 - (cpu[row] / _CPU + memory[row] / _MEMORY) / 2
        msgspec.json.encode({"type": "task.assigned", "task": "t", "node": row})
    return (clock() - start) / tasks
