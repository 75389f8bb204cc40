"""Queues, where a case can't say it: bad policies, what views show, exports and reservations."""

import pytest

from placement_worker.engine.query.view import view_of
from placement_worker.engine.store.export import export_cell
from placement_worker.events.model import Policy, QueueSettings
from tests.engine.rig import Rig, brief, node, request


def policy(queues, **fields):
    return {"type": "policy.update", "timeout": 0, "queues": queues, **fields}


def ask(task, queue, cpu=1, **fields):
    return request(task, queue=queue, resources={"cpu": cpu}, **{"preemptible": True, **fields})


def view(rig):
    return view_of(rig.engine, "default")


def queues(rig):
    return {each.queue: each for each in view(rig).queues(rig.now)}


@pytest.mark.parametrize(
    ("bad", "words"),
    [
        ({"a": {"weight": 0}}, ["a", "weight", "above 0"]),
        ({"a": {"guarantee": {"cpu": -1}}}, ["a", "guarantee", "cpu"]),
        ({"a": {"limti": {}}}, ["a", "limti"]),
        ({"a": {"max_priority": "high"}}, ["a", "max_priority"]),
        ({"a": {"guarantee": {"cpu": 1}}, "a/b": {}}, ["guarantee", "a/b"]),
        ({"*": {"guarantee": {"cpu": 1}}}, ["*", "guarantee"]),
        ({"a": {"limit": {"cpu": 3}}, "a/b": {"guarantee": {"cpu": 2}}, "a/c": {"guarantee": {"cpu": 2}}}, ["limit"]),
        ({"a//b": {}}, ["a//b", "empty"]),
        ({"/".join("abcdefghi"): {}}, ["a/b/c", "limit of 8"]),
    ],
)
def test_a_bad_policy_changes_nothing_and_names_the_queue_and_the_field(bad, words):
    rig = Rig()
    rig.feed(policy({"kept": {"weight": 2}}))
    before = dict(rig.stored)
    rig.feed(policy(bad, strategy="binpack"))
    (rejection,) = rig.rejections
    assert [word for word in words if word not in rejection.message] == []
    assert rig.stored == before


def test_a_parent_sums_up_the_queues_below_it():
    rig = Rig()
    rig.feed(policy({"ml/a": {"guarantee": {"cpu": 1}}, "ml/b": {"guarantee": {"cpu": 2}}}), node("n1"))
    rig.feed(ask("a1", "ml/a", 3), ask("b1", "ml/b"), ask("big", "ml/b", 8))
    rig.wait(7)
    ml = queues(rig)["ml"]
    assert (ml.guarantee, ml.used, ml.borrowed) == ({"cpu": 3}, {"cpu": 4}, {"cpu": 2})
    assert (ml.placed, ml.waiting, ml.longest_wait) == (2, 1, 7)


def test_a_fair_share_is_where_the_queue_settles():
    rig = Rig()
    listed = {"a": {"guarantee": {"cpu": 4}}, "b": {"weight": 3}, "c": {"weight": 4, "limit": {"cpu": 4}}, "idle": {}}
    rig.feed(policy(listed), node("n1", resources={"cpu": 20}))
    rig.feed(*[ask(f"{queue}{i}", queue) for queue in "abc" for i in range(20)])
    found = queues(rig)
    assert [found[name].fair_share for name in listed] == [{"cpu": 7}, {"cpu": 9}, {"cpu": 4}, {}]
    assert [each.used for each in found.values()] == [each.fair_share for each in found.values()]


def test_the_default_policys_queues_show_before_any_task_comes():
    rig = Rig(defaults=Policy(queues={"a": QueueSettings(guarantee=(("cpu", 1000),))}))
    rig.feed(node("n1"))
    assert queues(rig)["a"].guarantee == {"cpu": 1}


def test_a_gang_reclaims_when_its_first_member_has_waited_and_a_polite_task_never():
    rig, gang = Rig(), {"name": "g", "size": 2}
    rig.feed(node("n1"), ask("full", "a", 4), ask("m1", "b", gang=gang))
    rig.wait(20)
    rig.feed(ask("m2", "b", gang=gang), ask("polite", "b", preempts=False))
    times = [view(rig).task(task)[0].reclaims_at for task in ("m1", "m2", "polite")]
    assert times == ["2026-01-01T00:00:30.000000Z", "2026-01-01T00:00:30.000000Z", None]


@pytest.mark.parametrize("later", [{"other": {}}, {"a/below": {}}, {"a": {"max_priority": 0}}])
def test_an_export_keeps_a_waiting_task_that_the_policy_would_now_refuse(later):
    rig, loaded = Rig(), Rig()
    rig.feed(ask("t", "a", priority=1), policy(later))
    loaded.feed(*export_cell(view(rig).state, rig.now))
    assert loaded.rejections == []
    assert view(loaded).task("t") == view(rig).task("t")
    assert view(loaded).state.policy.current == view(rig).state.policy.current


def test_a_new_holder_leaves_the_others_their_nodes_while_there_are_more_to_reserve():
    rig = Rig()
    rig.feed(policy({}), *[node(f"n{i:02}") for i in range(30)])
    rig.feed(*[ask(f"full{i}", "a", 4, preemptible=False) for i in range(30)], ask("behind", "a", 4))
    rig.wait(10)
    rig.feed(ask("ahead", "b", 4))
    rig.wait(10)
    assert [view(rig).task(task)[0].reserved for task in ("behind", "ahead")] == ["n00", "n01"]


def test_a_member_may_replace_one_that_was_placed_after_it_arrived():
    rig, gang = Rig(), {"name": "g", "size": 3, "min": 1}
    new = ask("new", "a", 3, gang=gang, replaces={"task": "old", "attempt": 0})
    decisions = rig.feed(node("n1"), ask("old", "a", 3, gang=gang), ask("other", "a"), new)
    assert brief(decisions) == [("assigned", "old"), ("evicted", "old"), ("assigned", "new"), ("assigned", "other")]
