"""What a cell has forgotten depends on the events and their times, and not on when it last swept."""

import pytest

from placement_worker.engine import Hold
from tests.engine.rig import Rig, brief, node, release, request

REMOVAL = {"type": "node.remove", "node": "x", "version": 5}


def window(seconds):
    return {"type": "policy.update", "dedupe_window": seconds}


def after_an_outage(stopped_at):
    """A worker that saw `t` end and `x` removed at 0 s, and starts again at 100 s."""
    rig = Rig()
    rig.feed(window(15), node("n"), REMOVAL, release("t"))
    rig.wait(stopped_at)
    rig.restart()
    rig.driver.hold = Hold.ROUNDS
    rig.wait(100 - stopped_at)
    return rig


def remembered(rig, sent):
    """Whether the attempt is, and whether the removal is."""
    rig.apply(request("t"), node("x", version=1), sent=sent)
    return bool(rig.rejections), "x" not in rig.engine.cells["default"].state.cluster.nodes


@pytest.mark.parametrize("stopped_at", [0, 14, 21, 29])
@pytest.mark.parametrize(("sent", "expected"), [(14, True), (15, False), (30, False), (None, True)])
def test_a_backlog_is_judged_by_when_it_was_sent(stopped_at, sent, expected):
    assert remembered(after_an_outage(stopped_at), sent) == (expected, expected)


def test_what_ends_in_the_backlog_runs_out_in_it_too():
    rig = after_an_outage(0)
    rig.apply(REMOVAL | {"version": 6}, release("t"), sent=40)
    assert remembered(rig, 60) == (False, False)


def test_a_longer_window_in_the_backlog_brings_nothing_back():
    rig = after_an_outage(0)
    rig.apply(window(3600), sent=20)
    rig.take()
    rig.restart()
    assert remembered(rig, 21) == (False, False)


def test_a_longer_window_keeps_what_has_not_run_out():
    rig = after_an_outage(0)
    rig.apply(window(3600), sent=10)
    assert remembered(rig, 50) == (True, True)


def test_once_it_has_caught_up_the_clock_counts():
    rig = after_an_outage(0)
    rig.driver.hold = Hold.NONE
    assert remembered(rig, 1) == (False, False)


def test_attempts_that_have_run_out_do_not_push_out_one_that_has_not():
    rig = Rig()
    rig.feed(window(15), node("n"), *(release("t", attempt=attempt) for attempt in range(100, 115)))
    rig.wait(16)
    rig.feed(release("t", attempt=7), release("t", attempt=3))
    assert brief(rig.feed(request("t", attempt=7))) == []
