"""The same accident twice: the auditor passes the real worker, and catches one that lacks a safeguard."""

import os
from functools import partial

import pytest

from tests.chaos import saboteur
from tests.support.auditor import Auditor
from tests.support.topics import send
from tests.support.waiting import wait_until
from tests.support.workers import QUICK_FAILOVER

pytestmark = pytest.mark.long

EVENTS = [
    {"type": "node.update", "node": "n", "resources": {"cpu": 2}},
    *({"type": "task.request", "task": task, "resources": {"cpu": 1}} for task in "ab"),
]
CAUGHT = {"repeated", "sequence"}


@pytest.fixture
def start_patched(start_worker):
    return lambda *patches: start_worker("--partitions", 1, env=QUICK_FAILOVER, program=saboteur.program(*patches))


@pytest.mark.parametrize(("removed", "kinds"), [([], set()), ([saboteur.without_transaction], CAUGHT)])
def test_a_crash_between_decisions_and_state(removed, kinds, kafka, prefix, start_patched):
    doomed = start_patched(*removed, saboteur.die_after_writing_decisions)
    send(kafka, f"{prefix}.tasks", EVENTS)
    assert doomed.process.wait(90) == -9
    start_patched(*removed)
    assert audit_after_one_more_task(kafka, prefix) == kinds


@pytest.mark.parametrize(("removed", "kinds"), [([], set()), ([saboteur.without_fence], CAUGHT)])
def test_a_zombie_that_wakes_with_a_round_in_hand(removed, kinds, kafka, prefix, start_patched):
    zombie = start_patched(*removed, saboteur.freeze_before_writing_decisions)
    send(kafka, f"{prefix}.tasks", EVENTS)
    has_stopped = partial(os.waitpid, zombie.process.pid, os.WUNTRACED | os.WNOHANG)
    wait_until(lambda: os.WIFSTOPPED(has_stopped()[1]), "the zombie to freeze")
    start_patched(*removed)
    assert audit_after_one_more_task(kafka, prefix) == set()
    zombie.thaw()
    zombie.wait_for_log(saboteur.ZOMBIE_DONE)
    assert audit_after_one_more_task(kafka, prefix, "d") == kinds


def audit_after_one_more_task(kafka, prefix, task="c"):
    """The kinds of finding, once an answer to `task` shows that all before it has been dealt with."""
    send(kafka, f"{prefix}.tasks", [{"type": "task.request", "task": task}])
    with Auditor(kafka, prefix) as auditor:
        auditor.decisions.until(lambda decisions: any(decision["task"] == task for decision in decisions))
        return {finding.kind for finding in auditor.findings()}
