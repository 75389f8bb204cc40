"""What must hold whatever the history and the strategy, judged from the log alone.

The audit keeps its own ledger of who runs where. It borrows the oracle's records and per-node checks, but none of its
choices: no ranking, preemption or reservation. It is told who holds which nodes once an instant is over, and borrows
the order of turns only to know whom those bind.
"""

import json
from itertools import groupby

from placement_worker.events.model import (
    DEFAULT_QUEUE,
    GPU,
    UNIT,
    NodeRemove,
    NodeUpdate,
    PolicyUpdate,
    TaskRef,
    TaskRelease,
    TaskRequest,
    TaskUpdate,
)
from placement_worker.events.rejection import Rejection
from placement_worker.wire.decode import decode
from tests.oracle.reference import HANDLERS
from tests.oracle.reference.admission import refusal
from tests.oracle.reference.advice import has_budget, is_movable, is_on_its_way, lapse_advice
from tests.oracle.reference.domains import domains
from tests.oracle.reference.inputs import guess_gpus_again
from tests.oracle.reference.leases import review_network
from tests.oracle.reference.planning import searched
from tests.oracle.reference.plans import in_arrival_order, placed_as_seen_by
from tests.oracle.reference.room import devices_needed, need_per_device, pooled
from tests.oracle.reference.rules import failed_check
from tests.oracle.reference.state import LINGERING, Cell, Placement, Reservation, Task, reached
from tests.oracle.reference.turns import standing
from tests.oracle.reference.updates import inherit, update_task


def gist(decision):
    return {
        name: decision[name] for name in ("type", "task", "attempt", "fields", "node", "status") if name in decision
    }


class Audit:
    def __init__(self, name, input_time):
        self.nodes = Cell(name)  # sees only node and policy events, so it never places or evicts
        self.books = Cell(name)
        self.books.nodes = self.nodes.nodes
        self.books.input_time = input_time
        self.owed = []  # the decisions that the last event must cause at once
        self.evicted_for = {}
        self.assigned_gangs = []
        self.last = {"seq": 0}
        self.holders = []
        self.promised = None  # the first holder's reservation, until something happens that may delay it

    def on_event(self, now, event):
        self.check_nothing_is_owed()
        self.nodes.advance(now)
        lapse_advice(self.books, now - 1)  # what is due just now lapses after the events
        if isinstance(event, NodeUpdate | NodeRemove | PolicyUpdate):
            self.promised = None
            gpus_before = getattr(self.books.nodes.get(getattr(event, "node", None)), "gpu_count", 0)
            self.owe(HANDLERS[type(event)], self.nodes, event)
            self.books.policy = self.nodes.policy
            self.books.is_sharing |= bool(self.books.policy.queues)
            if (node := self.books.nodes.get(getattr(event, "node", None))) and node.gpu_count > gpus_before:
                guess_gpus_again(self.books, node)
            self.end_disruptions_on_lost_nodes()
        elif isinstance(event, TaskRelease):
            self.books.disruptions.released(TaskRef(event.task, event.attempt or 0))
        elif isinstance(event, TaskUpdate):
            self.promised = None
            self.owe(update_task, self.books, event)
        elif isinstance(event, TaskRequest):
            self.books.arrivals += 1
            task = Task(event, self.books.arrivals, now, self.books.policy)
            if all(other.ref != task.ref for other in [*self.books.waiting, *(p.task for p in self.books.placed)]):
                node = self.books.nodes.get(event.node) if task.is_adoption else None
                if not task.is_adoption or (node and node.is_up):
                    inherit(self.books, task)
                self.books.waiting.append(task)
                self.books.is_sharing |= task.queue != DEFAULT_QUEUE
                self.excuse_from_timeout(self.books.waiting_members(task))

    def excuse_from_timeout(self, members):
        """The log doesn't say for how long a budget has stopped the policy's timeout."""
        if any(task.spec.max_disrupted and not task.is_adoption for task in members):
            for task in members:
                task.paused_at = task.arrived

    def end_disruptions_on_lost_nodes(self):
        nodes = self.books.nodes.values()
        self.books.disruptions.end(lambda each: each.placement.node not in nodes or not each.placement.node.is_up)

    def owe(self, handler, cell, event):
        try:
            handler(cell, event)
        except Rejection as rejection:
            raise AssertionError(f"{event} is accepted, though it is {rejection.code}") from None
        self.owed, cell.decisions = list(map(gist, cell.decisions)), []

    def check_nothing_is_owed(self):
        assert not self.owed, f"{self.owed} is not published"

    def on_lapse(self, now, node, status):
        self.nodes.advance(now)
        self.promised = None
        if status == "silent":
            has_lapsed = node.lease and now >= node.timed_from + node.lease
            assert has_lapsed and node.is_up and node.health == "alive", f"{node.id} is silent within its lease"
        else:
            grace = self.books.policy.lease_grace
            assert node.health == "silent" and grace and now >= node.timed_from + grace, f"{node.id} is lost too soon"
            assert not self.nodes.network_is_faulty, f"{node.id} is lost while most nodes are silent"
        node.health, node.timed_from = status, now
        review_network(self.nodes)
        self.end_disruptions_on_lost_nodes()

    def on_drained(self, node):
        assert node.state == "draining" and not node.is_drained, f"{node.id} is drained without a drain"
        stopping = [each.placement for each in self.books.disruptions.all if not each.is_open]
        assert all(each.node is not node for each in self.books.placed + stopping), f"{node.id} is drained too soon"
        node.is_drained = True

    def on_advice(self, ref, decision):
        books = self.books
        placement = next((each for each in books.placed if each.task.ref == ref), None)
        assert placement and placement.node.id == decision["from"], f"{ref} is to move from where it doesn't run"
        assert is_movable(placement.task) and not is_on_its_way(books, placement), f"{ref} may not be moved"
        assert has_budget(books, placement.task), f"{ref} is advised past its budget"
        assert decision["to"] != decision["from"], f"{ref} is to move to its own node"
        assert books.nodes[decision["to"]].state == "ready", f"{ref} is to move to a node that takes nothing"
        books.disruptions.advised(placement, decision["to"], books.now)

    def on_replaced(self, old, by):
        """A gang's members pass together, so each is judged by the budgets as they were before the first."""
        task = next(task for task in self.books.waiting if task.ref == by)
        has_passed = any(other.ref in self.evicted_for for other in self.books.waiting_members(task))
        if not task.is_adoption and not has_passed:
            assert not self.books.is_held_back(self.books.unit_of(task)), f"{by} replaces past its budget"
        self.books.disruptions.replaced(old, task)

    def on_decision(self, now, decision):
        assert decision["seq"] == self.last["seq"] + 1, "seq has a gap"
        assert decision.get("snapshot", 0) >= self.last.get("snapshot", 0), "the snapshot version fell"
        self.last = decision
        self.books.now = now
        if self.owed or decision["type"] == "task.updated" or decision.get("status") == "alive":
            assert self.owed and self.owed.pop(0) == gist(decision), f"{gist(decision)} is not what the event causes"
            return
        if decision.get("status") == "drained":
            self.on_drained(self.books.nodes[decision["node"]])
            return
        if decision["type"] == "node.status":
            self.on_lapse(now, self.books.nodes[decision["node"]], decision["status"])
            return
        ref, kind = TaskRef(decision["task"], decision["attempt"]), decision["type"]
        if decision.get("reason") == "invalid":
            return
        if kind == "task.adopted" or decision.get("reason") == "replaced":
            self.on_joining(TaskRef(**decision["by"]) if "by" in decision else ref)
        if kind != "task.assigned":
            self.check_gangs_are_whole()
        if kind in ("task.assigned", "task.move") or self.is_for_a_request(decision):
            lapse_advice(self.books, now)  # a round has begun
        if kind == "task.move":
            self.on_advice(ref, decision)
            return
        if kind in ("task.evicted", "task.released"):
            placement = next((each for each in self.books.placed if each.task.ref == ref), None)
            assert placement and placement.node.id == decision["node"], f"{ref} ends where it doesn't run"
            if decision.get("reason") == "runtime_exceeded":
                assert now == self.books.ends_at(placement), f"{ref} is evicted, but not at its promised time"
            if decision.get("reason") == "node_down":
                assert not placement.node.is_up, f"{ref} is evicted from a node that is up"
            if decision.get("reason") == "replaced":
                self.on_replaced(placement, TaskRef(**decision["by"]))
            self.books.placed.remove(placement)
            if decision.get("reason") in ("preempted", "reclaimed") and "/" in placement.task.queue:
                self.books.lingering[placement.task.queue] = now + LINGERING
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

    def is_for_a_request(self, decision):
        by = "by" in decision and TaskRef(**decision["by"])
        return any(task.ref == by and not task.is_adoption for task in self.books.waiting)

    def on_joining(self, ref):
        """An adoption joins its gang as it takes effect, while the attempt that it replaces is still a member."""
        for task in self.books.waiting:
            if task.ref == ref and task.is_adoption:
                inherit(self.books, task)

    def on_placed(self, task, decision):
        node = self.books.nodes[decision["node"]]
        placement = Placement(task, node, decision.get("gpus", []), decision.get("ports", []), pooled(task, node))
        evictions = self.evicted_for.pop(task.ref, [])
        placement.since = self.books.now
        if self.promised and (task.is_adoption or task.mutual_rules or self.may_be_ahead(task, self.promised.position)):
            self.promised = None
        if not task.is_adoption:
            assert not reached(self.books.now, task.deadline), f"{task.ref} is assigned too late"
            self.check_holders(placement)
            self.check_rules(task, node)
            assert not refusal(self.books, [task], self.books.placed), f"{task.ref} is placed without admission"
            self.check_victims(task, node, {old: reason for old, reason in evictions if reason != "replaced"})
            if task.gang:
                self.assigned_gangs.append(task)
        self.books.placed.append(placement)
        self.books.disruptions.gained(task, self.books.placed)

    def may_be_ahead(self, task, position):
        """A gang's place in the queue can change within an instant, and so can any turn in a sharing cell."""
        if self.books.is_sharing:
            return True
        return (-task.spec.priority, task.gang is None, 0 if task.gang else task.order) <= position

    def check_holders(self, new):
        task, others = new.task, [each for each in self.books.booked if each.node is new.node]
        assert len(set(new.ports)) == task.spec.ports + len(task.spec.static_ports), f"{task.ref} lacks ports"
        assert set(new.dynamic_ports) <= set(new.node.port_range), f"{task.ref} has a port out of range"
        assert not any(port in other.ports for other in others for port in new.ports), "a port has two holders"
        assert len(set(new.gpus)) == devices_needed(task), f"{task.ref} lacks GPUs"
        for device in new.gpus:
            load = sum(need_per_device(each.task) for each in [*others, new] if device in each.gpus)
            assert load <= UNIT and device < new.node.gpu_count, "a GPU is over-booked"
            assert device not in new.node.bad_gpus, f"{task.ref} is given a bad GPU"
        for name in task.needs.keys() - {GPU}:
            alike = [each for each in [*others, new] if (name in each.pooled) == (name in new.pooled)]
            capacity = (new.node.revocable if name in new.pooled else new.node.resources).get(name, 0)
            assert sum(each.task.needs.get(name, 0) for each in alike) <= capacity, f"{name} is over-booked"

    def check_rules(self, task, node):
        check = failed_check(self.books, task, node, self.books.booked)
        # Evictions for a gang's later members are published first, and may take an earlier member's neighbours.
        excused = check and check.startswith(("neighbors", "skew")) and task.gang and self.evicted_for
        assert not check or excused, f"{task.ref} breaks {check}"

    def check_victims(self, task, node, victims):
        for victim, reason in victims.items():
            assert reason == self.grounds(task, victim.task), f"{victim.task.ref} may not be {reason}"
            if victim.task.gang:
                assert victim.task.gang != task.gang, f"{task.ref} preempts its own gang"
                left = [each.task for each in self.books.placed if each.task.gang == victim.task.gang]
                least = left and left[0].request.gang.min
                assert not left or (least and len(left) >= least), "a gang is torn apart"
        if (
            task.gang
            or task.spec.args("neighbors")
            or task.spec.args("skew")
            or self.may_be_reserved(task)
            or refusal(self.books, [task], [*self.books.placed, *victims])
            or any(each.task.gang for each in victims)
        ):
            return
        for victim in victims:
            assert failed_check(self.books, task, node, [*self.books.booked, victim]), "a victim was not in the way"

    def grounds(self, task, victim):
        """The reason for which the task might evict the victim, whatever their ranks."""
        if not task.spec.preempts or not victim.spec.preemptible:
            return None
        if victim.spec.priority < task.spec.priority:
            return "preempted"
        first = min([task, *self.assigned_gangs, *self.books.waiting_members(task)], key=lambda each: each.arrived)
        has_waited = reached(self.books.now, first.arrived + self.books.policy.reclaim_after)
        return "reclaimed" if victim.queue != task.queue and has_waited else None

    def may_be_reserved(self, task):
        """Whether a task ahead of this one may hold a node."""
        others = [other for other in self.books.waiting if other is not task and not other.is_adoption]
        ripe = [other for other in others if reached(self.books.now, other.may_reserve_at)]
        return any(self.may_be_ahead(other, self.books.position_of(task)) for other in ripe)

    def check_gangs_are_whole(self):
        for task in self.assigned_gangs:
            placed = [each for each in self.books.placed if each.task.gang == task.gang]
            least = task.request.gang.min or task.request.gang.size
            is_whole = task.request.gang.min or not self.books.waiting_members(task)
            assert is_whole, f"gang {task.gang} is partly placed"
            assert len(placed) >= least, f"gang {task.gang} is placed short of its minimum"
            if within := task.request.gang.within:
                values = {each.node.attribute(within) for each in placed if each.task in self.assigned_gangs}
                assert len(values) == 1 and None not in values, f"gang {task.gang} is not within one {within}"
        self.assigned_gangs = []

    def on_rest(self, now):
        books = self.books
        books.advance(now)
        lapse_advice(books, now)
        books.review_sharing()
        books.standing = standing(books) if books.is_sharing else None
        self.check_gangs_are_whole()
        self.check_nothing_is_owed()
        assert not self.evicted_for, f"tasks were evicted in vain, for {list(self.evicted_for)}"
        for each in books.placed:
            assert books.nodes.get(each.node.id) is each.node and each.node.is_up, "a task is on a lost node"
            assert each.task.is_adoption or not {*each.gpus} & {*each.node.bad_gpus}, "a task stays on a bad GPU"
            assert not reached(now, books.ends_at(each)), f"{each.task.ref} outlives its promise"
        books.reservations = [self.as_reservation(holder) for holder in self.holders]
        for task in books.waiting:
            assert task.announced and not reached(now, task.deadline), f"{task.ref} is overlooked"
            if books.is_tried(task) and task is books.unit_of(task)[0]:
                self.check_has_no_room(books.unit_of(task))
        self.check_expected_starts()
        books.reservations = []  # within an instant they are not known

    def as_reservation(self, holder):
        waiting = {task.ref.task: task for task in self.books.waiting}
        seats = {waiting[name]: self.books.nodes[node_id] for name, node_id in holder["seats"].items()}
        return Reservation(seats, self.books.position_of(next(iter(seats))), holder["start"])

    def check_has_no_room(self, unit):
        if self.books.is_held_back(unit):
            assert not self.books.reservation_of(unit[0]), f"{unit[0].ref} reserves while it waits for a budget"
            return
        if refusal(self.books, unit, placed_as_seen_by(self.books, unit)):
            assert not self.books.reservation_of(unit[0]), f"{unit[0].ref} reserves without admission"
            return
        for nodes in domains(self.books, unit):
            plan = searched(self.books, unit, nodes, False) if unit[1:] else in_arrival_order(self.books, unit, nodes)
            assert not plan, f"{unit[0].ref} sleeps while {[each.node.id for each in plan.placements]} could take it"

    def check_expected_starts(self):
        books, before = self.books, self.promised
        assert not any(reached(books.now, each.start) for each in books.reservations), "an expected start has passed"
        if books.is_sharing:  # who is first changes with every queue's use
            self.promised = None
            return
        first = min(books.reservations, key=lambda each: each.position, default=None)
        if before and self.is_still_first(before, first):
            holder = next(iter(before.seats))
            start = getattr(books.reservation_of(holder), "start", None)
            assert start and start <= before.start, f"the expected start of {holder.ref} slips"
        # A task behind the holder may take what a counting rule allows: that is not room.
        self.promised = first if first and first.start and not any(task.counts_tasks for task in first.seats) else None

    def is_still_first(self, reservation, first):
        books, members = self.books, list(reservation.seats)
        if members[0] not in books.waiting or not books.is_tried(members[0]):
            return False
        is_the_same = (books.unit_of(members[0]), books.position_of(members[0])) == (members, reservation.position)
        is_the_same &= not books.is_held_back(members)
        return is_the_same and (first is None or first.position >= reservation.position)


def audit(log, auditor=Audit, input_time=None):
    """Raise AssertionError at the first broken invariant. No advice lapses past `input_time`."""
    audits = {}

    def audit_of(cell):
        return audits.setdefault(cell, auditor(cell, input_time))

    for now, group in groupby(log, key=lambda entry: entry[0]):
        for _, kind, what in group:
            if kind == "accepted":
                event = decode(json.dumps(what).encode())
                audit_of(event.cell).on_event(now, event)
            elif kind == "decision":
                audit_of(what["cell"]).on_decision(now, what)
            elif kind == "reserved":
                audit_of(what["cell"]).holders = what["holders"]
        for each in audits.values():
            each.on_rest(now)
    for each in audits.values():
        assert all(task.deadline is None for task in each.books.waiting), "a task never gets its answer"
