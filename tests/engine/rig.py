"""Drives the engine by hand, one call at a time."""

import json

import msgspec

from placement_worker.engine import Config, Driver, Engine
from placement_worker.events.model import SECOND
from placement_worker.events.times import parse_time
from placement_worker.wire.decode import try_decode
from tests.support.restoring import restore

START = parse_time("2026-01-01T00:00:00Z")


def node(name, **fields):
    return {"type": "node.update", "node": name, "resources": {"cpu": 4}, **fields}


def request(task, **fields):
    return {"type": "task.request", "task": task, **fields}


def release(task, **fields):
    return {"type": "task.release", "task": task, **fields}


class Rig:
    def __init__(self, engine=None, seconds=0, budget=None, **config):
        self.config, self.budget = Config(stores=True, **config), budget
        self.driver = Driver(engine or Engine(self.config), budget)
        self.now = START + int(seconds * SECOND)
        self.stored = {}
        self.rejections = []
        self.largest_take = 0

    @property
    def engine(self):
        return self.driver.engine

    def apply(self, *events, sent=None):
        """`sent` is in seconds since the start."""
        sent_at = None if sent is None else START + sent * SECOND
        for event in events:
            if rejection := self.driver.apply(try_decode(json.dumps(event).encode()), self.now, sent_at=sent_at):
                self.rejections.append(rejection)

    def take(self):
        output = self.driver.take()
        self.largest_take = max(self.largest_take, len(output.decisions) + len(output.changes))
        for key, value in output.changes:
            self.stored[key] = value
            if value is None:
                del self.stored[key]
        return msgspec.json.decode(msgspec.json.encode(output.decisions))

    def settle(self):
        decisions = self.take()
        while self.driver.step(self.now):
            decisions += self.take()
        return decisions

    def feed(self, *events):
        self.apply(*events)
        return self.settle()

    def wait(self, seconds):
        self.now += seconds * SECOND
        return self.settle()

    def restart(self):
        self.driver = Driver(restore(self.stored.items(), self.config), self.budget)


def brief(decisions):
    return [(each["type"].removeprefix("task."), each["task"]) for each in decisions]
