"""The real engine behind the oracle's interface, optionally cut into slices and restarted between them."""

import random

import msgspec

from placement_worker.engine import Engine, Restorer
from placement_worker.events.decode import decode
from placement_worker.events.model import Policy
from placement_worker.events.rejection import Rejection

MOST_SLICES = 10_000


def compact(changelog):
    latest = {}
    for key, value in changelog:
        latest.pop(key, None)
        if value is not None:
            latest[key] = value
    return list(latest.items())


class HostedEngine:
    def __init__(self, budget=None, restart_chance=0, compacted=False):
        self.engine = Engine(defaults=Policy(), changelog=restart_chance > 0)
        self.budget = budget
        self.restart_chance = restart_chance
        self.compacted = compacted
        self.random = random.Random(0)
        self.changelog = []
        self.decisions = []

    @property
    def wake_at(self):
        return self.engine.wake_at

    def apply(self, raw, now):
        code = None
        try:
            self.engine.apply(decode(raw), now, None)
        except Rejection as rejection:
            self.engine.refuse(rejection, now, None)
            code = rejection.code
        self.commit(self.restart_chance / 4)
        while self.engine.busy:
            self.engine.resume(now, self.budget)
            self.commit(self.restart_chance)
        return code

    def settle(self, now):
        for _ in range(MOST_SLICES):
            if self.engine.busy:
                self.engine.resume(now, self.budget)
            elif self.wake_at is not None and self.wake_at <= now:
                self.engine.run(now, self.budget)
            else:
                return
            self.commit(self.restart_chance)
        raise AssertionError("the engine never comes to rest")

    def commit(self, restart_chance):
        output = self.engine.take()
        self.decisions += msgspec.json.decode(msgspec.json.encode(output.decisions))
        self.changelog += output.changes
        if self.random.random() < restart_chance:
            self.restart()

    def restart(self):
        if self.compacted:
            self.changelog = compact(self.changelog)
        restorer = Restorer(Policy())
        for key, value in self.changelog:
            restorer.add(key, value)
        for _ in restorer.build():
            pass
        self.engine = restorer.engine

    def take(self):
        decisions, self.decisions = self.decisions, []
        return decisions
