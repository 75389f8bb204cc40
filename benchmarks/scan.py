"""The yardstick for the engine: for each task, decode, one NumPy scan over all nodes, encode.

It has no rules, queue, timers or record of tasks, and checks nothing. All that it keeps is what each node has free.
"""

from functools import lru_cache
from pathlib import Path
from typing import BinaryIO

import msgspec
import numpy as np

from placement_worker.events.decisions import Quantities, TaskAssigned

TIME = "2026-01-01T00:00:00Z"


class Node(msgspec.Struct, tag_field="type", tag="node.update", gc=False):
    node: str
    resources: Quantities


class Request(msgspec.Struct, tag_field="type", tag="task.request", gc=False):
    task: str
    job: str
    resources: Quantities


@lru_cache(maxsize=4096)
def _amount(quantity: int | float | str) -> float:
    """Reads only the spellings that the workloads use."""
    if not isinstance(quantity, str):
        return float(quantity)
    return int(quantity[:-1]) / 1000 if quantity.endswith("m") else float(quantity.removesuffix("Gi")) * 2**30


def scan(events: Path, node_count: int, strategy: str, out: BinaryIO) -> None:
    """Place the requests that follow the file's first `node_count` lines, which are the nodes."""
    decode_node, decode_request = msgspec.json.Decoder(Node).decode, msgspec.json.Decoder(Request).decode
    encode = msgspec.json.Encoder().encode
    with events.open("rb") as lines:
        nodes = [decode_node(next(lines)) for _ in range(node_count)]
        names = [node.node for node in nodes]
        free_cpu, free_memory = (np.array([_amount(n.resources[name]) for n in nodes]) for name in ("cpu", "memory"))
        # The lowest score wins: the largest free share under `fair`, the smallest under `binpack`.
        sign = -1.0 if strategy == "fair" else 1.0
        per_cpu, per_memory = sign / free_cpu, sign / free_memory
        score, term = np.empty(node_count), np.empty(node_count)
        full, short = np.empty(node_count, bool), np.empty(node_count, bool)

        for seq, line in enumerate(lines, 1):
            task = decode_request(line)
            cpu, memory = _amount(task.resources["cpu"]), _amount(task.resources["memory"])
            np.less(free_cpu, cpu, full)
            np.less(free_memory, memory, short)
            np.logical_or(full, short, full)
            np.multiply(free_cpu, per_cpu, score)
            np.multiply(free_memory, per_memory, term)
            np.add(score, term, score)
            np.copyto(score, np.inf, where=full)
            row = int(score.argmin())
            if full[row]:
                continue
            free_cpu[row] -= cpu
            free_memory[row] -= memory
            node = names[row]
            decision = TaskAssigned(
                "default", seq, 1, 1, TIME, task.task, 0, node, node, task.resources, 1, job=task.job
            )
            out.write(encode(decision) + b"\n")
