"""Nodes and requests for the end-to-end test: Alibaba's openb trace, or a generated cluster like it."""

import csv
import random


def openb(folder):
    with (folder / "openb_node_list_all_node.csv").open() as rows:
        nodes = [_node(row["sn"], _resources(row, int(row["gpu"]))) for row in csv.DictReader(rows)]
    with (folder / "openb_pod_list_default.csv").open() as rows:
        requests = [
            _request(row["name"], _resources(row, int(row["num_gpu"]) * int(row["gpu_milli"]) / 1000))
            for row in csv.DictReader(rows)
        ]
    assert (len(nodes), len(requests)) == (1523, 8152)
    return nodes, requests


def generated(seed=1):
    """More demand than supply, so that any placement that a restart forgets shows as over-booking."""
    choose = random.Random(seed).choice
    nodes = [
        _node(f"node-{n}", {"cpu": choose([32, 96]), "memory": 256 << 30, "gpu": choose([0, 2, 8])}, ports=["80-87"])
        for n in range(400)
    ]
    requests = [
        _request(
            f"task-{n}",
            {"cpu": choose([0.5, 4, 12]), "memory": choose([2, 16, 48]) << 30, "gpu": choose([0, 0, 0.25, 0.6, 1, 2])},
            ports=choose([0, 0, 1, 3]),
        )
        for n in range(4000)
    ]
    return nodes, requests


def _resources(row, gpu):
    return {"cpu": int(row["cpu_milli"]) / 1000, "memory": int(row["memory_mib"]) << 20, "gpu": gpu}


def _node(name, resources, **fields):
    return {"type": "node.update", "node": name, "resources": resources, **fields}


def _request(name, resources, **fields):
    return {"type": "task.request", "task": name, "resources": resources, "max_rounds": 3, **fields}
