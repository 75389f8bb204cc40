"""What a cell knows, as plain lists."""

import json
from dataclasses import dataclass, field

from placement_worker.events.model import DEFAULT_QUEUE, GPU, Policy, TaskAdopt, TaskRef, TaskRequest
from placement_worker.events.times import format_time
from tests.oracle.reference.disruptions import Disruptions, starts_first

FAILURE_WINDOW = 300_000_000
LINGERING = 300_000_000


@dataclass(eq=False)
class Node:
    id: str
    state: str = "ready"
    hostname: str | None = None
    region: str | None = None
    zone: str | None = None
    labels: dict = field(default_factory=dict)
    resources: dict = field(default_factory=dict)
    revocable: dict = field(default_factory=dict)
    ports: tuple = ()
    taints: tuple = ()
    bad_gpus: tuple = ()
    lease: int = 0
    versions: dict = field(default_factory=dict)
    up_since: int | None = None
    health: str = "alive"
    timed_from: int = 0  # the start of its lease or, while it is silent, of its grace
    is_drained: bool = False  # and that has been published

    def attribute(self, name):
        if name.startswith("labels."):
            return self.labels.get(name.removeprefix("labels."))
        if name == "node":
            return self.id
        fallback = self.id if name == "hostname" else None
        return self.labels.get(name, fallback) if getattr(self, name) is None else getattr(self, name)

    @property
    def gpu_count(self):
        return self.resources.get(GPU, 0) // 1000

    @property
    def is_up(self):
        return self.state != "down" and self.health != "lost"

    @property
    def capacity(self):
        good = sum(device not in self.bad_gpus for device in range(self.gpu_count))
        return {name: amount for name, amount in (self.resources | {GPU: good * 1000}).items() if amount}

    @property
    def port_range(self):
        return [port for low, high in self.ports for port in range(low, high + 1)]


@dataclass(eq=False)
class Task:
    request: TaskRequest
    order: int
    arrived: int
    policy: Policy  # the one in force at its arrival
    first_try: int | None = None
    announced: bool = False
    paused_at: int | None = None  # since when a budget has kept it from its first try
    paused_for: int = 0
    is_moving: bool = False  # a placed task, as advice would send it again
    updated: set = field(default_factory=set)  # the fields that updates have changed
    versions: dict = field(default_factory=dict)

    def __post_init__(self):
        self.rewrite(self.request)

    def rewrite(self, request):
        self.request = request
        self.ref = TaskRef(self.request.task, self.request.attempt)
        self.job = self.request.job
        self.queue = self.request.queue or DEFAULT_QUEUE
        self.spec = self.request.spec
        self.needs = dict(self.request.resources)
        self.is_adoption = isinstance(self.request, TaskAdopt)
        self.gang = (self.job, self.request.gang.name) if self.request.gang else None
        self.counts_tasks = any(map(self.spec.args, ("distinct", "neighbors", "skew")))
        self.mutual_rules = [rule for rule in self.spec.args("neighbors") if rule.mutual]

    def setting(self, name):
        own = getattr(self.spec, name)
        return getattr(self.policy, name) if own is None else own

    @property
    def deadline(self):
        if self.request.deadline is None and self.spec.timeout is None:
            if not self.policy.timeout or self.paused_at is not None:
                return None
            return self.arrived + self.spec.preferred_wait + self.policy.timeout + self.paused_for
        by_timeout = self.arrived + self.spec.timeout if self.spec.timeout else None
        return min((time for time in (self.request.deadline, by_timeout) if time is not None), default=None)

    @property
    def last_round_at(self):
        if self.first_try is None or not self.setting("max_rounds"):
            return None
        return self.first_try + (self.setting("max_rounds") - 1) * self.policy.retry_interval

    @property
    def holds_out_until(self):
        if self.request.preferred_node is None:
            return self.arrived
        ends = [self.arrived + self.spec.preferred_wait]
        if self.last_round_at is not None:
            ends.append(self.last_round_at)
        if self.deadline is not None:
            ends.append(self.deadline - self.policy.retry_interval)
        return min(ends)

    @property
    def may_reserve_at(self):
        return self.arrived + self.setting("reserve_after") if self.setting("reserve_after") else None

    def rounds(self, now):
        if self.first_try is None:
            return 0
        count = 1 + (now - self.first_try) // self.policy.retry_interval
        return min(count, self.setting("max_rounds") or count)


@dataclass(eq=False)
class Placement:
    task: Task
    node: Node
    gpus: list
    dynamic_ports: list
    pooled: list  # the resources that it took from the revocable pool
    since: int | None = None  # None while it is only planned
    is_kept: bool = False  # just the room of a task that was replaced under `start_first`
    lapsed_at: int = 0  # of its last advice, if that lapsed during a drain

    @property
    def ports(self):
        return [*self.task.spec.static_ports, *self.dynamic_ports]


@dataclass
class Stopping:
    ref: TaskRef
    node_id: str
    ports: list
    evicted_at: int


@dataclass
class Reservation:
    seats: dict  # each member's node, in arrival order
    position: tuple
    start: int | None
    is_extra: bool = False


def without(placed, gone):
    return [each for each in placed if each not in gone]


def running(placed):
    return [each for each in placed if not each.is_kept]


def gang_mates(placement, placed):
    """Itself among them."""
    gang = placement.task.gang
    return [each for each in placed if each.task.gang == gang] if gang else [placement]


def outranks(unit, task):
    return task.spec.preemptible and all(
        each.spec.preempts and task.queue == each.queue and task.spec.priority < each.spec.priority for each in unit
    )


def may_evict(unit, placement, placed):
    return outranks(unit, placement.task) and all(outranks(unit, each.task) for each in gang_mates(placement, placed))


def are_alike(members):
    """Whether any of them could take another's place, and no rule counts them."""
    kinds = {(task.request.resources, task.spec, task.request.preferred_node) for task in members}
    return len(kinds) == 1 and not members[0].counts_tasks


def reached(now, time):
    return time is not None and now >= time


def reference(ref):
    return {"task": ref.task, "attempt": ref.attempt}


class Cell:
    def __init__(self, name, choices=None):
        self.name = name
        self.choices = choices
        self.now = 0
        self.sent = 0  # of the event in hand: before `now` if it comes from a backlog
        self.forgotten_up_to = 0
        self.behind = False  # a backlog is being read
        self.input_time = None  # no lease lapses past it
        self.network_is_faulty = False  # most leased nodes are silent
        self.policy = Policy()
        self.nodes = {}
        self.waiting = []  # in arrival order
        self.placed = []  # in placement order
        self.stopping = []  # in eviction order
        self.disruptions = Disruptions()
        self.move_requests = {}  # by placement, in order of arrival
        self.reservations = []
        self.ended = {}  # reference: time
        self.removals = {}  # node id: (version, time)
        self.failures = []  # (job, node id, time)
        self.is_sharing = False
        self.lingering = {}  # queue: until when it counts as active
        self.standing = None  # the ranks and turns, during a turn in a sharing cell
        self.under_limit = []  # the evictions that would bring the unit in hand within its limits
        self.arrivals = 0
        self.decisions = []

    @property
    def booked(self):
        """All that takes room."""
        return self.placed + [each.kept for each in self.disruptions.all if each.kept]

    def advance(self, now, sent=None):
        """Move the clock, and forget what has run out by then."""
        self.now, self.sent = now, now if sent is None else sent
        self.failures = [failure for failure in self.failures if now < failure[2] + FAILURE_WINDOW]
        self.lingering = {queue: until for queue, until in self.lingering.items() if now < until}
        self.stopping = [entry for entry in self.stopping if not reached(now, self.stopped_at(entry))]

    def remembers(self, time):
        """Whether the event in hand was sent within the window after this time."""
        return self.forgotten_up_to < time and self.sent < time + self.policy.dedupe_window

    def stopped_at(self, entry):
        node = self.nodes.get(entry.node_id)
        if node is None or node.up_since is None or self.disruptions.awaiting_release(entry.ref):
            return None
        return max(entry.evicted_at, node.up_since) + self.policy.stop_grace

    def record(self, kind, **fields):
        decision = {"type": kind, "cell": self.name, "seq": len(self.decisions) + 1, "time": format_time(self.now)}
        self.decisions.append(decision | {name: value for name, value in fields.items() if value not in (None, [])})

    def publish(self, kind, request, **fields):
        about = {
            "task": request.task,
            "attempt": request.attempt or 0,
            "job": request.job,
            "queue": getattr(request, "queue", None),  # one that did not decode has none
            "metadata": None if request.metadata is None else json.loads(bytes(request.metadata)),
        }
        self.record(kind, **about, **fields)

    def live_attempts(self, task_id):
        return [task for task in [*self.waiting, *(each.task for each in self.placed)] if task.ref.task == task_id]

    def ends_at(self, placement):
        promise = placement.task.spec.max_runtime
        return (self.now if placement.since is None else placement.since) + promise if promise else None

    def occupy(self, placement):
        placement.since = self.now
        self.end_reservation(placement.task)
        self.waiting.remove(placement.task)
        self.placed.append(placement)
        self.disruptions.gained(placement.task, self.placed)

    def waiting_members(self, task):
        if task.gang is None or task.is_adoption:
            return [task]
        return [other for other in self.waiting if other.gang == task.gang and not other.is_adoption]

    def needed_members(self, task):
        """The waiting members that its gang can't do without. The others are extras."""
        members = self.waiting_members(task)
        if task.gang is None or task.is_adoption or members[0].request.gang.min is None:
            return members
        return members[: max(0, members[0].request.gang.min - len(self.staying_members(members)))]

    def unit_of(self, task):
        """The waiting tasks that are placed together with this one."""
        needed = self.needed_members(task)
        return needed if task in needed else [task]

    def replaced_by(self, task):
        earlier = [old for old in self.placed if old.task.ref.task == task.ref.task]
        named = [old for old in self.placed if old.task.ref == task.request.replaces and old not in earlier]
        return earlier + named

    def is_held_back(self, unit):
        return any(self.disruptions.bars(task, old) for task in unit for old in self.replaced_by(task))

    def staying_members(self, unit):
        """The placed members of a gang that its waiting members don't replace."""
        replaced = [old for member in unit for old in self.replaced_by(member)]
        return [each for each in self.placed if each.task.gang == unit[0].gang and each not in replaced]

    def is_complete(self, task):
        if task.gang is None or task.is_adoption:
            return True
        members = self.waiting_members(task)
        gang = members[0].request.gang
        return len(members) + len(self.staying_members(members)) >= (gang.min or gang.size)

    def is_tried(self, task):
        needed = self.needed_members(task)
        return not task.is_adoption and self.is_complete(task) and (task in needed or not needed)

    def position_of(self, task):
        """Its place in the queue. The members that a gang needs stand where the first of them does."""
        if task.gang and self.is_tried(task) and (needed := self.needed_members(task)):
            is_running = any(each.task.gang == task.gang for each in self.placed)
            return -needed[0].spec.priority, not is_running, needed[0].order
        return -task.spec.priority, True, task.order

    def turn_of(self, task):
        return self.standing.turns[task] if self.is_sharing else self.position_of(task)

    def turn_of_holder(self, reservation):
        return self.turn_of(next(iter(reservation.seats))) if self.is_sharing else reservation.position

    def review_sharing(self):
        """At the end of a round."""
        has_named = any(each.task.queue != DEFAULT_QUEUE for each in self.placed)
        if not (self.waiting or has_named or self.policy.queues or self.lingering):
            self.is_sharing = False

    def review_gangs(self):
        for task in self.waiting:
            if task.gang and not self.is_tried(task):
                task.first_try = None
        for each in list(self.reservations):
            first, *_ = members = list(each.seats)
            standing = self.unit_of(first), self.position_of(first), not self.needed_members(first)
            if not self.is_tried(first) or standing != (members, each.position, each.is_extra):
                self.reservations.remove(each)

    def holders(self):
        """In queue order."""
        return [
            {"seats": {task.ref.task: node.id for task, node in each.seats.items()}, "start": each.start}
            for each in sorted(self.reservations, key=lambda each: each.position)
        ]

    def reservation_of(self, task):
        return next((each for each in self.reservations if task in each.seats), None)

    def end_reservation(self, task):
        self.reservations = [each for each in self.reservations if task not in each.seats]

    def end_reservation_on(self, node):
        self.reservations = [each for each in self.reservations if node not in each.seats.values()]

    def fail(self, task, reason, explanation=None):
        self.end_reservation(task)
        self.waiting.remove(task)
        self.ended[task.ref] = self.now
        self.publish("task.failed", task.request, reason=reason, rounds=task.rounds(self.now), explanation=explanation)

    def fail_together(self, reasons, explanation=None):
        """Fail these members of one gang for their own reason. If it needs one of them, the others fail too."""
        first = next(iter(reasons))
        is_needed = any(task in reasons for task in self.needed_members(first))
        others = [member for member in self.waiting_members(first) if is_needed and member not in reasons]
        for task, reason in reasons.items():
            has_waited = task.announced or task.first_try is not None
            self.fail(task, reason, explanation if has_waited else None)
        for task in others:
            self.fail(task, "gang_failed")

    def empty(self, node):
        """It is down, or lost."""
        node.up_since = None
        for placement in [each for each in self.placed if each.node is node]:
            self.evict(placement, "node_down")
        self.disruptions.node_lost(node)

    def evict(self, placement, reason, by=None):
        task = placement.task
        self.placed.remove(placement)
        self.ended[task.ref] = self.now
        if reason in ("preempted", "reclaimed") and "/" in task.queue:
            self.lingering[task.queue] = self.now + LINGERING
        if reason == "replaced":
            self.disruptions.replaced(placement, by)
        awaits_release = self.disruptions.awaiting_release(task.ref)
        if self.policy.stop_grace or awaits_release or reason in ("node_down", "node_removed"):
            self.stopping = [entry for entry in self.stopping if entry.ref != task.ref]
            self.stopping.append(Stopping(task.ref, placement.node.id, placement.ports, self.now))
        handover = "start_first" if reason == "replaced" and starts_first(by) else None
        fields = {"node": placement.node.id, "reason": reason, "by": by and reference(by.ref), "handover": handover}
        self.publish("task.evicted", task.request, **fields)
