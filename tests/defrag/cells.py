"""A cell under `defrag`, driven by wire events, which keeps its changelog and can restart from it."""

import json

from placement_worker.engine import Config, Driver, Engine
from placement_worker.events.decisions import TaskAssigned
from placement_worker.events.model import Policy
from placement_worker.wire.decode import decode
from tests.support.restoring import restore


class Cell:
    def __init__(self, strategy="defrag"):
        self.config = Config(Policy(strategy=strategy, max_rounds=1), stores=True)
        self.engine = Engine(self.config)
        self.records = {}
        self.now = 0
        self.tasks = 0

    def send(self, *events):
        """Apply one batch, and return its decisions."""
        driver = Driver(self.engine)
        for event in events:
            assert driver.apply(decode(json.dumps(event).encode()), self.now) is None
        (output,) = driver.run(self.now)
        self.written = output.changes
        self.records.update(output.changes)
        return output.decisions

    def node(self, name, fields=None, **resources):
        self.send({"type": "node.update", "node": name, "resources": resources} | (fields or {}))

    def request(self, fields=None, **resources):
        self.tasks += 1
        return {"type": "task.request", "task": f"t{self.tasks}", "resources": resources} | (fields or {})

    def place(self, fields=None, **resources):
        """The assignment, or None if the task was dropped."""
        (decision,) = self.send(self.request(fields, **resources))
        return decision if isinstance(decision, TaskAssigned) else None

    def occupy(self, node, gpus=None, **resources):
        self.send(self.request({"type": "task.adopt", "node": node, "gpus": gpus}, **resources))

    def teach(self, count, fields=None, **resources):
        """Requests that leave before they are placed."""
        requests = [self.request(fields, **resources) for _ in range(count)]
        self.send(*requests, *({"type": "task.release", "task": request["task"]} for request in requests))

    def learned(self):
        return {key: value for key, value in self.records.items() if key.startswith(b'["mix"') and value is not None}

    def restart(self):
        self.engine = restore(self.records.items(), self.config)


def model(name):
    return {"labels": {"model": name}}


def only(name):
    return {"constraints": [{"attribute": "model", "op": "==", "value": name}]}
