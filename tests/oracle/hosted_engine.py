"""The real engine behind the oracle's interface, optionally cut into slices and restarted between them."""

import random

import msgspec

from placement_worker.engine import Engine, Restorer
from placement_worker.engine.view import cell_names, view_of
from placement_worker.events.decode import decode
from placement_worker.events.model import Policy
from placement_worker.events.rejection import Rejection

MOST_SLICES = 10_000
MOST_IDLE_RESTARTS = 2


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
        self.idle_restarts = 0
        self.changelog = []
        self.decisions = []

    @property
    def wake_at(self):
        return self.engine.wake_at

    def apply(self, raw, now):
        code, self.idle_restarts = None, 0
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
        self.idle_restarts = 0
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
        # A restored engine starts a further round, so restarts after steps that decide nothing must run out.
        if output.decisions:
            self.idle_restarts = 0
        if self.idle_restarts < MOST_IDLE_RESTARTS and self.random.random() < restart_chance:
            self.idle_restarts += 1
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


class WatchedEngine(HostedEngine):
    """An operator asks why tasks wait after every event and every round."""

    def commit(self, restart_chance):
        super().commit(restart_chance)
        for name in cell_names(self.engine):
            if view := view_of(self.engine, name):
                view.ranked_nodes()
                view.waiting_groups(most_seen=4)
