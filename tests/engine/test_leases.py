"""Leases, where a case can't say it: what is stored, restarts, and input that is still unread."""

import pytest

from placement_worker.engine import Budget, Hold
from placement_worker.events.model import SECOND
from tests.engine.rig import START, Rig, node, request

RENEWAL = {"type": "node.update", "node": "n1"}


def news(decisions):
    return [each.get("status") or each.get("reason") or each["type"] for each in decisions]


@pytest.fixture
def leased():
    rig = Rig()
    rig.feed({"type": "policy.update", "lease_grace": 20}, node("n1", lease=10), request("t"))
    return rig


def test_a_renewal_stores_nothing(leased):
    leased.wait(9)
    leased.apply(RENEWAL, RENEWAL | {"version": 8})
    leased.driver.step(leased.now)
    assert leased.driver.take().changes == []
    assert (leased.wait(9), news(leased.wait(1))) == ([], ["silent"])


@pytest.mark.parametrize(("before", "after"), [(0, [(10, ["silent"])]), (10, [(20, ["lost", "node_down"])])])
def test_a_lease_or_a_grace_starts_afresh_in_a_new_worker(leased, before, after):
    leased.wait(before)
    leased.restart()
    assert leased.wait(1000) == []
    assert [(second, news(found)) for second in range(1, 21) if (found := leased.wait(1))] == after


def test_a_lost_node_stays_lost_in_a_new_worker(leased):
    leased.wait(10)
    leased.wait(20)
    leased.restart()
    assert news(leased.feed(request("next"))) == ["task.waiting"]
    assert news(leased.feed(RENEWAL)) == ["alive", "task.assigned"]


def test_no_lease_lapses_while_its_renewal_may_be_unread(leased):
    leased.driver.hold = Hold.EXPIRY
    assert leased.wait(15) == []
    leased.driver.set_input_time(START + 9 * SECOND)
    leased.driver.hold = Hold.NONE
    assert (leased.settle(), leased.driver.is_due(leased.now)) == ([], False)
    leased.driver.set_input_time(START + 10 * SECOND)
    assert news(leased.settle()) == ["silent"]


def test_many_nodes_fall_silent_within_the_budget():
    rig = Rig(budget=Budget(work=10, output=10))
    for index in range(100):
        rig.feed(node(f"n{index:03}", lease=10))
    assert [each["node"] for each in rig.wait(10)] == [f"n{index:03}" for index in range(100)]
    assert rig.largest_take <= 25
