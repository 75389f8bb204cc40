"""Drives the engine by hand, one call at a time."""

import json

import msgspec

from placement_worker.engine import Engine, Restorer
from placement_worker.events.decode import decode
from placement_worker.events.model import SECOND, Policy
from placement_worker.events.rejection import Rejection
from placement_worker.events.times import parse_time

START = parse_time("2026-01-01T00:00:00Z")


def node(name, **fields):
    return {"type": "node.update", "node": name, "resources": {"cpu": 4}, **fields}


def request(task, **fields):
    return {"type": "task.request", "task": task, **fields}


def release(task, **fields):
    return {"type": "task.release", "task": task, **fields}


def restore(records):
    restorer = Restorer(Policy())
    for key, value in records:
        restorer.add(key, value)
    for _ in restorer.build():
        pass
    return restorer.engine


class Rig:
    def __init__(self, engine=None, seconds=0):
        self.engine = engine or Engine(changelog=True)
        self.now = START + seconds * SECOND
        self.stored = {}
        self.rejections = []
        self.largest_take = 0

    def apply(self, *events):
        for event in events:
            try:
                self.engine.apply(decode(json.dumps(event).encode()), self.now)
            except Rejection as rejection:
                self.rejections.append(rejection)
                self.engine.refuse(rejection, self.now)

    def take(self):
        output = self.engine.take()
        self.largest_take = max(self.largest_take, len(output.decisions) + len(output.changes))
        for key, value in output.changes:
            self.stored[key] = value
            if value is None:
                del self.stored[key]
        return msgspec.json.decode(msgspec.json.encode(output.decisions))

    def settle(self, budget=None):
        decisions = self.take()
        while self.engine.busy or (self.engine.wake_at is not None and self.engine.wake_at <= self.now):
            (self.engine.resume if self.engine.busy else self.engine.run)(self.now, budget)
            decisions += self.take()
        return decisions

    def feed(self, *events):
        self.apply(*events)
        return self.settle()

    def wait(self, seconds, budget=None):
        self.now += seconds * SECOND
        return self.settle(budget)

    def restart(self):
        self.engine = restore(self.stored.items())


def brief(decisions):
    return [(each["type"].removeprefix("task."), each["task"]) for each in decisions]
