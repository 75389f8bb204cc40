"""What must hold whatever the history and the strategy, judged from the events and decisions alone.

The audit keeps its own ledger of who runs where. It borrows the oracle's records and per-node checks, but none of its
choices: no ranking, queue, preemption or reservation.
"""

import json
from itertools import groupby

from placement_worker.events.model import GPU, UNIT, NodeRemove, NodeUpdate, PolicyUpdate, TaskRef, TaskRequest
from placement_worker.wire.decode import decode
from tests.oracle.reference import HANDLERS
from tests.oracle.reference.inputs import guess_gpus_again
from tests.oracle.reference.plans import placed_as_seen_by
from tests.oracle.reference.room import devices_needed, need_per_device, pooled
from tests.oracle.reference.rules import failed_check, wanted_nodes
from tests.oracle.reference.state import Cell, Placement, Task, reached


class Audit:
    def __init__(self, name):
        self.nodes = Cell(name)  # sees only node and policy events, so it never places or evicts
        self.books = Cell(name)
        self.books.nodes = self.nodes.nodes
        self.evicted_for = {}
        self.assigned_gangs = []
        self.last = {"seq": 0}

    def on_event(self, now, event):
        self.nodes.advance(now)
        if isinstance(event, NodeUpdate | NodeRemove | PolicyUpdate):
            gpus_before = getattr(self.books.nodes.get(getattr(event, "node", None)), "gpu_count", 0)
            HANDLERS[type(event)](self.nodes, event)
            self.books.policy = self.nodes.policy
            if (node := self.books.nodes.get(getattr(event, "node", None))) and node.gpu_count > gpus_before:
                guess_gpus_again(self.books, node)
        elif isinstance(event, TaskRequest):
            self.books.arrivals += 1
            task = Task(event, self.books.arrivals, now, self.books.policy)
            if all(other.ref != task.ref for other in [*self.books.waiting, *(p.task for p in self.books.placed)]):
                self.books.waiting.append(task)

    def on_decision(self, now, decision):
        assert decision["seq"] == self.last["seq"] + 1, "seq has a gap"
        assert decision.get("snapshot", 0) >= self.last.get("snapshot", 0), "the snapshot version fell"
        self.last = decision
        self.books.now = now
        ref, kind = TaskRef(decision["task"], decision["attempt"]), decision["type"]
        if decision.get("reason") == "invalid":
            return
        if kind != "task.assigned":
            self.check_gangs_are_whole()
        if kind in ("task.evicted", "task.released"):
            placement = next((each for each in self.books.placed if each.task.ref == ref), None)
            assert placement and placement.node.id == decision["node"], f"{ref} ends where it doesn't run"
            self.books.placed.remove(placement)
            if "by" in decision:
                self.evicted_for.setdefault(TaskRef(**decision["by"]), []).append((placement, decision["reason"]))
            return
        task = next((task for task in self.books.waiting if task.ref == ref), None)
        assert task, f"{ref} gets an answer but doesn't wait for one"
        if kind == "task.waiting":
            assert not task.announced, f"{ref} is announced twice"
            task.announced = True
            return
        if kind != "task.failed":
            self.on_placed(task, decision)
        self.books.waiting.remove(task)

    def on_placed(self, task, decision):
        node = self.books.nodes[decision["node"]]
        placement = Placement(task, node, decision.get("gpus", []), decision.get("ports", []), pooled(task, node))
        evictions = self.evicted_for.pop(task.ref, [])
        if not task.is_adoption:
            assert not reached(self.books.now, task.deadline), f"{task.ref} is assigned too late"
            self.check_holders(placement)
            self.check_rules(task, node)
            self.check_victims(task, node, [old for old, reason in evictions if reason == "preempted"])
            if task.gang:
                self.assigned_gangs.append(task)
        self.books.placed.append(placement)

    def check_holders(self, new):
        task, others = new.task, [each for each in self.books.placed if each.node is new.node]
        assert len(set(new.ports)) == task.spec.ports + len(task.spec.static_ports), f"{task.ref} lacks ports"
        assert set(new.dynamic_ports) <= set(new.node.port_range), f"{task.ref} has a port out of range"
        assert not any(port in other.ports for other in others for port in new.ports), "a port has two holders"
        assert len(set(new.gpus)) == devices_needed(task), f"{task.ref} lacks GPUs"
        for device in new.gpus:
            load = sum(need_per_device(each.task) for each in [*others, new] if device in each.gpus)
            assert load <= UNIT and device < new.node.gpu_count, "a GPU is over-booked"
        for name in task.needs.keys() - {GPU}:
            alike = [each for each in [*others, new] if (name in each.pooled) == (name in new.pooled)]
            capacity = (new.node.revocable if name in new.pooled else new.node.resources).get(name, 0)
            assert sum(each.task.needs.get(name, 0) for each in alike) <= capacity, f"{name} is over-booked"

    def check_rules(self, task, node):
        check = failed_check(self.books, task, node, self.books.placed)
        # Evictions for a gang's later members are published first, and may take an earlier member's neighbours.
        excused = check and check.startswith("neighbors") and task.gang and self.evicted_for
        assert not check or excused, f"{task.ref} breaks {check}"

    def check_victims(self, task, node, victims):
        for victim in victims:
            spec = victim.task.spec
            assert spec.preemptible and spec.priority < task.spec.priority, f"{victim.task.ref} may not be preempted"
            if victim.task.gang:
                assert all(each.task.gang != victim.task.gang for each in self.books.placed), "a gang is torn apart"
        if (
            task.gang
            or task.spec.args("neighbors")
            or self.may_be_reserved(task)
            or any(each.task.gang for each in victims)
        ):
            return
        for victim in victims:
            assert failed_check(self.books, task, node, [*self.books.placed, victim]), "a victim was not in the way"

    def may_be_reserved(self, task):
        """At most how many nodes are reserved by tasks ahead of this one."""
        firsts = [self.books.unit_of(other)[0] for other in self.books.waiting if not other.is_adoption]
        ripe = [first for first in firsts if reached(self.books.now, first.may_reserve_at)]
        return sum(first.queue_position < task.queue_position for first in ripe)

    def check_gangs_are_whole(self):
        for task in self.assigned_gangs:
            placed = [each for each in self.books.placed if each.task.gang == task.gang]
            assert not self.books.unit_of(task), f"gang {task.gang} is partly placed"
            assert len(placed) >= task.request.gang.size, f"gang {task.gang} is placed short of its size"
            if within := task.request.gang.within:
                values = {each.node.attribute(within) for each in placed if each.task in self.assigned_gangs}
                assert len(values) == 1 and None not in values, f"gang {task.gang} is not within one {within}"
        self.assigned_gangs = []

    def on_rest(self, now):
        books = self.books
        books.now = now
        self.check_gangs_are_whole()
        assert not self.evicted_for, f"tasks were evicted in vain, for {list(self.evicted_for)}"
        for each in books.placed:
            assert books.nodes.get(each.node.id) is each.node and each.node.state != "down", "a task is on a lost node"
        for task in books.waiting:
            assert task.announced and not reached(now, task.deadline), f"{task.ref} is overlooked"
            if not task.gang and not task.is_adoption:
                nodes, placed = wanted_nodes(books, task, books.nodes.values()), placed_as_seen_by(books, [task])
                free = [node.id for node in nodes if not failed_check(books, task, node, placed)]
                assert len(free) <= self.may_be_reserved(task), f"{task.ref} sleeps while {free} could take it"


def audit(log):
    """Raise AssertionError at the first broken invariant."""
    audits = {}

    def audit_of(cell):
        return audits.setdefault(cell, Audit(cell))

    for now, group in groupby(log, key=lambda entry: entry[0]):
        for _, kind, what in group:
            if kind == "accepted":
                event = decode(json.dumps(what).encode())
                audit_of(event.cell).on_event(now, event)
            elif kind == "decision":
                audit_of(what["cell"]).on_decision(now, what)
        for each in audits.values():
            each.on_rest(now)
    for each in audits.values():
        assert all(task.deadline is None for task in each.books.waiting), "a task never gets its answer"
