"""A small resource manager: announces nodes, then keeps the replicas of one service placed.

python examples/resource_manager.py --nodes 3 --replicas 4
"""

import argparse
import asyncio
import os
from contextlib import suppress
from typing import Any

from placement_worker import TaskAssigned, TaskEvicted, TaskFailed, TaskReleased
from placement_worker.client import Client, Connection, NodeUpdate, TaskRequest


def replica(cell: str, task: str, attempt: int = 0) -> TaskRequest:
    rules: dict[str, Any] = {"ports": 1, "spread": ["zone", "node"]}
    metadata = {"request": rules}  # the example launcher sends them again when it follows advice
    return TaskRequest(
        cell=cell, task=task, attempt=attempt, job="web", resources={"cpu": 1}, metadata=metadata, **rules
    )


async def manage(connection: Connection, cell: str, nodes: int, replicas: int) -> None:
    tasks = [f"web-{index}" for index in range(replicas)]
    # It keeps no state. After a restart it reads the decisions again, and the worker refuses what it has had before.
    async with Client(connection) as client, client.decisions(cell) as stream:
        for index in range(nodes):
            zone = "ab"[index % 2]
            await client.send(NodeUpdate(cell=cell, node=f"n{index}", zone=zone, resources={"cpu": 8}, ports=["80-99"]))
        await client.send(*(replica(cell, task) for task in tasks))
        async for delivery in stream:
            match delivery.decision:
                case TaskAssigned(task=task, attempt=attempt, node=node) if task in tasks:
                    print(f"{task} attempt {attempt} is on {node}", flush=True)
                case TaskEvicted(reason="replaced"):
                    pass  # its next attempt is placed already
                case TaskEvicted() | TaskFailed() | TaskReleased() as ending if ending.task in tasks:
                    await client.send(replica(cell, ending.task, ending.attempt + 1))  # the worker never asks again


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bootstrap-servers", default=os.environ.get("PLACEMENT_BOOTSTRAP_SERVERS", "127.0.0.1:9092"))
    parser.add_argument("--prefix", default=os.environ.get("PLACEMENT_PREFIX", "placement"))
    parser.add_argument("--cell", default="example")
    parser.add_argument("--nodes", type=int, default=3)
    parser.add_argument("--replicas", type=int, default=4)
    options = parser.parse_args()
    connection = Connection(bootstrap_servers=options.bootstrap_servers, prefix=options.prefix)
    with suppress(KeyboardInterrupt):
        asyncio.run(manage(connection, options.cell, options.nodes, options.replicas))


if __name__ == "__main__":
    main()
