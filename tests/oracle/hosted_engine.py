"""The real engine behind the oracle's interface, optionally cut into slices and restarted between them."""

import random

import msgspec

from placement_worker.cluster.tuning import Tuning
from placement_worker.engine import Budget, Config, Driver, Engine, Hold, Replica
from placement_worker.engine.query.view import cell_names, view_of
from placement_worker.wire.decode import try_decode
from tests.support.restoring import restore

MOST_SLICES = 10_000
MOST_IDLE_RESTARTS = 2


def compact(changelog):
    latest = {}
    for key, value in changelog:
        latest.pop(key, None)
        if value is not None:
            latest[key] = value
    return list(latest.items())


def holders_of(state):
    """As the oracle lists them."""
    holders = {}
    for task in sorted(state.queue.waiting.values(), key=lambda task: task.position):
        if task.reserved is not None:
            holder = state.cluster.reservations.by_row[state.cluster.nodes[task.reserved].row].whole.holder
            entry = holders.setdefault(holder, {"seats": {}, "start": holder.expected_start})
            entry["seats"][task.request.task] = task.reserved
    return list(holders.values())


class HostedEngine:
    def __init__(self, budget=None, restart_chance=0, compacted=False, tuning=None, stores=False):
        self.config = Config(stores=stores or restart_chance > 0, tuning=tuning or Tuning())
        self.budget = budget and Budget(work=budget)
        self.driver = Driver(Engine(self.config), self.budget)
        self.restart_chance = restart_chance
        self.compacted = compacted
        self.random = random.Random(0)
        self.idle_restarts = 0
        self.behind = False
        self.input_time = None
        self.changelog = []
        self.decisions = []

    @property
    def wake_at(self):
        self.hold()
        return self.driver.wake_at

    def hold(self):
        self.driver.hold = Hold.EXPIRY if self.behind else Hold.NONE

    def set_input_time(self, time):
        self.input_time = time
        self.driver.set_input_time(time)

    def take_over(self, now):
        self.restart()

    def drive(self, engine):
        self.driver = Driver(engine, self.budget)
        if self.input_time is not None:
            self.driver.set_input_time(self.input_time)

    def trace(self):
        return None

    def apply(self, raw, now, sent):
        self.idle_restarts = 0
        self.hold()
        rejection = self.driver.apply(try_decode(raw), now, self.trace(), sent_at=sent)
        self.commit(self.restart_chance / 4)
        while self.driver.busy:
            self.hold()
            self.driver.step(now)
            self.commit(self.restart_chance)
        return rejection and rejection.code

    def settle(self, now):
        self.idle_restarts = 0
        for _ in range(MOST_SLICES):
            self.hold()
            if not self.driver.step(now):
                return
            self.commit(self.restart_chance)
        raise AssertionError("the engine never comes to rest")

    def note(self, output):
        self.decisions += msgspec.json.decode(msgspec.json.encode(output.decisions))
        self.changelog += output.changes

    def commit(self, restart_chance):
        self.note(output := self.driver.take())
        # A restored engine starts a further round, so restarts after steps that decide nothing must run out.
        if output.decisions:
            self.idle_restarts = 0
        if self.idle_restarts < MOST_IDLE_RESTARTS and self.random.random() < restart_chance:
            self.idle_restarts += 1
            self.restart()

    def restart(self):
        if self.compacted:
            self.changelog = compact(self.changelog)
        self.drive(restore(self.changelog, self.config))

    def holders(self):
        return {name: holders_of(cell.state) for name, cell in self.driver.engine.cells.items()}

    def take(self):
        decisions, self.decisions = self.decisions, []
        return decisions


class FollowedEngine(HostedEngine):
    """A replica follows the log, a few transactions behind, and takes over at each restart."""

    def __init__(self, **options):
        super().__init__(**options)
        self.replica, self.followed = Replica(self.config), 0

    def commit(self, restart_chance):
        super().commit(restart_chance)
        if self.random.random() < 0.5:
            self.follow()
            list(self.replica.catch_up())

    def follow(self):
        for key, value in self.changelog[self.followed :]:
            self.replica.apply(key, value)
        self.followed = len(self.changelog)

    def restart(self):
        self.follow()
        list(self.replica.promote())
        self.drive(self.replica.engine)
        self.replica, self.followed = Replica(self.config), 0


class WatchedEngine(HostedEngine):
    """An operator asks why tasks wait, and what blocks each drain, after every event and every round."""

    def commit(self, restart_chance):
        super().commit(restart_chance)
        for name in cell_names(self.driver.engine):
            if view := view_of(self.driver.engine, name):
                view.waiting_groups(most_seen=4)
                for node in view.ranked_nodes():
                    view.blockers(node)
