"""Leases while the only worker is away, or behind."""

import json
import threading
import time

import pytest

from placement_worker.engine.cell import Cell
from placement_worker.kafka.budgets import Budgets
from tests.kafka.bed import QUICK, node, request
from tests.support.topics import read_records

LEASE = GRACE = 2
OUTAGE = LEASE + GRACE + 0.5  # below the default session timeout, so a frozen worker keeps its memory
NODES = ("steady", "late", "pausing", "dying")


class Agents:
    """Renews the lease of each node in `renewing`, ten times a second."""

    def __init__(self, bed):
        self.renewing, self.sent = set(NODES), 0
        self._bed, self._done, self._thread = bed, threading.Event(), threading.Thread(target=self._run)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *exception):
        self._done.set()
        self._thread.join()

    def _run(self):
        sender = self._bed.sender()
        while not self._done.wait(0.1):
            for name in self.renewing.copy():
                sender.send(self._bed.topics.nodes, {"type": "node.update", "node": name})
                self.sent += 1
            sender.flush()


def while_it_is_away(agents):
    """The fetch that was under way can't bring the renewals of `late`, so they are behind other input."""
    time.sleep(OUTAGE - 1)
    agents.renewing.add("late")
    time.sleep(1)


def kill_and_restart(worker, agents):
    worker.kill()
    while_it_is_away(agents)
    worker.start()
    worker.wait_until_serving()


def freeze_and_thaw(worker, agents):
    worker.freeze()
    while_it_is_away(agents)
    worker.thaw()


@pytest.mark.parametrize(
    ("outage", "flags"),
    [
        pytest.param(freeze_and_thaw, (), id="frozen"),
        pytest.param(freeze_and_thaw, QUICK, id="frozen past its session", marks=pytest.mark.long),
        pytest.param(kill_and_restart, QUICK, id="killed", marks=pytest.mark.long),
    ],
)
def test_an_outage_of_the_worker_loses_no_node_but_a_dead_node_is_lost(bed, start_worker, outage, flags):
    worker = start_worker("--partitions", 1, "--policy", f"lease_grace={GRACE}", *flags)
    worker.wait_until_serving()
    with bed.reader(bed.topics.decisions) as decisions:
        bed.nodes(*map(node, NODES))
        bed.tasks(*(request(f"on-{name}", preferred_node=name) for name in NODES))
        decisions.until(lambda events: len(events) == len(NODES))
        with Agents(bed) as agents:
            bed.nodes(*(node(name, lease=LEASE) for name in NODES))
            bed.tasks(request("before", preferred_node="steady"))  # applied after the leases
            decisions.until(lambda events: len(events) > len(NODES))

            agents.renewing -= {"late", "pausing"}
            outage(worker, agents)
            agents.renewing.add("pausing")
            bed.tasks(request("after", preferred_node="dying"))
            decisions.until(lambda events: any(each.get("task") == "after" for each in events))

            agents.renewing.remove("dying")  # its loss takes lease and grace, in which the others could be lost too
            events = decisions.until(lambda events: sum(each["type"] == "task.evicted" for each in events) >= 2)

    def story(name):
        about = [each for each in events if each.get("node") == name and each["type"] != "task.assigned"]
        return [each.get("status") or each["reason"] for each in about]

    assert story("steady") == story("late") == []
    assert story("pausing") in ([], ["silent", "alive"])
    assert story("dying") == ["silent", "lost", "node_down", "node_down"]
    assert [each["seq"] for each in events] == list(range(1, len(events) + 1))

    keys = [json.loads(record.key()) for record in read_records(bed.address, bed.topics.state)]
    written = [key for key in keys if key[0] == "node" and key[-1] == "steady"]
    assert (len(written), agents.sent > 50) == (2, True), "once when it joined, and once for its lease"


def test_a_lease_does_not_lapse_while_its_renewal_waits_behind_other_input(bed, local_worker, monkeypatch):
    apply = Cell.apply

    def slowly(cell, event, trace):
        time.sleep(0.01 if event.cell == "slow" else 0)
        apply(cell, event, trace)

    monkeypatch.setattr(Cell, "apply", slowly)
    bed.create()
    local_worker(budgets=Budgets(phase_seconds=0.1))
    with bed.reader(bed.topics.decisions) as decisions:
        bed.nodes(node("n1"))
        bed.tasks(request("before"))
        decisions.until(len)
        bed.nodes(node("n1", lease=1), *(node(f"n{index}", cell="slow") for index in range(250)), node("n1", lease=0))
        bed.tasks(request("after"))
        events = decisions.until(lambda events: any(each.get("task") == "after" for each in events))
    assert [each["type"] for each in events] == ["task.assigned"] * 2
