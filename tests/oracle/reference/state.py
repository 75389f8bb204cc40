"""What a cell knows, as plain lists."""

import json
from dataclasses import dataclass, field

from placement_worker.events.model import GPU, Policy, TaskAdopt, TaskRef, TaskRequest
from placement_worker.events.times import format_time

FAILURE_WINDOW = 300_000_000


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
    versions: dict = field(default_factory=dict)
    up_since: int | None = None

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
    reserved: Node | None = None

    def __post_init__(self):
        self.ref = TaskRef(self.request.task, self.request.attempt)
        self.job = self.request.job
        self.spec = self.request.spec
        self.needs = dict(self.request.resources)
        self.is_adoption = isinstance(self.request, TaskAdopt)
        self.gang = (self.job, self.request.gang.name) if self.request.gang else None
        self.queue_position = (-self.spec.priority, self.order)

    def setting(self, name):
        own = getattr(self.spec, name)
        return getattr(self.policy, name) if own is None else own

    @property
    def deadline(self):
        if self.request.deadline is None and self.spec.timeout is None:
            return self.arrived + self.spec.preferred_wait + self.policy.timeout if self.policy.timeout else None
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

    @property
    def ports(self):
        return [*self.task.spec.static_ports, *self.dynamic_ports]


@dataclass
class Stopping:
    ref: TaskRef
    node_id: str
    ports: list
    evicted_at: int


def reached(now, time):
    return time is not None and now >= time


def reference(ref):
    return {"task": ref.task, "attempt": ref.attempt}


class Cell:
    def __init__(self, name):
        self.name = name
        self.now = 0
        self.sent = 0  # of the event in hand: before `now` if it comes from a backlog
        self.forgotten_up_to = 0
        self.behind = False  # a backlog is being read
        self.policy = Policy()
        self.nodes = {}
        self.waiting = []  # in arrival order
        self.placed = []  # in placement order
        self.stopping = []  # in eviction order
        self.ended = {}  # reference: time
        self.removals = {}  # node id: (version, time)
        self.failures = []  # (job, node id, time)
        self.arrivals = 0
        self.decisions = []

    def advance(self, now, sent=None):
        """Move the clock, and forget what has run out by then."""
        self.now, self.sent = now, now if sent is None else sent
        self.failures = [failure for failure in self.failures if now < failure[2] + FAILURE_WINDOW]
        self.stopping = [entry for entry in self.stopping if not reached(now, self.stopped_at(entry))]

    def remembers(self, time):
        """Whether the event in hand was sent within the window after this time."""
        return self.forgotten_up_to < time and self.sent < time + self.policy.dedupe_window

    def stopped_at(self, entry):
        node = self.nodes.get(entry.node_id)
        if node is None or node.up_since is None:
            return None
        return max(entry.evicted_at, node.up_since) + self.policy.stop_grace

    def publish(self, kind, request, **fields):
        decision = {
            "type": kind,
            "cell": self.name,
            "seq": len(self.decisions) + 1,
            "time": format_time(self.now),
            "task": request.task,
            "attempt": request.attempt or 0,
            "job": request.job,
            "metadata": None if request.metadata is None else json.loads(bytes(request.metadata)),
            **fields,
        }
        self.decisions.append({name: value for name, value in decision.items() if value not in (None, [])})

    def unit_of(self, task):
        """The waiting tasks that are placed, or fail, together with this one."""
        if task.gang is None or task.is_adoption:
            return [task]
        return [other for other in self.waiting if other.gang == task.gang and not other.is_adoption]

    def replaced_by(self, task):
        earlier = [old for old in self.placed if old.task.ref.task == task.ref.task]
        named = [old for old in self.placed if old.task.ref == task.request.replaces and old not in earlier]
        return earlier + named

    def staying_members(self, unit):
        """The placed members of a gang that its waiting members don't replace."""
        replaced = [old for member in unit for old in self.replaced_by(member)]
        return [each for each in self.placed if each.task.gang == unit[0].gang and each not in replaced]

    def is_complete(self, unit):
        return unit[0].gang is None or len(unit) + len(self.staying_members(unit)) >= unit[0].request.gang.size

    def reset_incomplete_gangs(self):
        for task in self.waiting:
            if not self.is_complete(self.unit_of(task)):
                task.first_try = task.reserved = None

    def end_reservation(self, task):
        for member in self.unit_of(task):
            member.reserved = None

    def fail(self, task, reason, explanation=None):
        self.end_reservation(task)
        self.waiting.remove(task)
        self.ended[task.ref] = self.now
        self.publish("task.failed", task.request, reason=reason, rounds=task.rounds(self.now), explanation=explanation)

    def fail_together(self, reasons, explanation=None):
        """Fail these members of one unit for their own reason, and the other members with them."""
        others = [member for member in self.unit_of(next(iter(reasons))) if member not in reasons]
        for task, reason in reasons.items():
            has_waited = task.announced or task.first_try is not None
            self.fail(task, reason, explanation if has_waited else None)
        for task in others:
            self.fail(task, "gang_failed")

    def evict(self, placement, reason, by=None):
        task = placement.task
        self.placed.remove(placement)
        self.ended[task.ref] = self.now
        if self.policy.stop_grace or reason in ("node_down", "node_removed"):
            self.stopping = [entry for entry in self.stopping if entry.ref != task.ref]
            self.stopping.append(Stopping(task.ref, placement.node.id, placement.ports, self.now))
        self.publish("task.evicted", task.request, node=placement.node.id, reason=reason, by=by and reference(by.ref))
