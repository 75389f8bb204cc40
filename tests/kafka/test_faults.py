"""An engine that raises. The faults are patched in, since a real one would be fixed."""

import pytest

from placement_worker.engine import Engine
from tests.kafka.bed import node, outline, request
from tests.support.waiting import wait_until


def fail_on_decision(monkeypatch, field, value):
    take = Engine.take

    def faulty_take(engine):
        output = take(engine)
        if any(getattr(decision, field, None) == value for decision in output.decisions):
            raise ZeroDivisionError
        return output

    monkeypatch.setattr(Engine, "take", faulty_take)


@pytest.mark.parametrize("when", ["applied", "decided"])
def test_the_event_is_found_rejected_and_passed(bed, local_worker, monkeypatch, when):
    apply, run, tainted = Engine.apply, Engine.start_rounds, []

    def faulty_apply(engine, event, *args):
        apply(engine, event, *args)
        if getattr(event, "task", None) == "poison":
            tainted.append(engine)
            if when == "applied":
                raise ZeroDivisionError

    def faulty_run(engine, *args):
        run(engine, *args)
        if engine in tainted:
            raise ZeroDivisionError

    monkeypatch.setattr(Engine, "apply", faulty_apply)
    monkeypatch.setattr(Engine, "start_rounds", faulty_run)
    bed.create()
    bed.nodes(node(cpu=4))
    bed.tasks(request("a"), request("b"), request("poison", metadata={"id": 7}), request("c"), request("d"))
    worker = local_worker()
    decisions = bed.decisions(5)
    assert sorted(outline(decisions)) == [*(("assigned", task) for task in "abcd"), ("failed", "poison")]
    assert [decision["seq"] for decision in decisions] == [1, 2, 3, 4, 5]
    assert [decision["metadata"] for decision in decisions if decision["task"] == "poison"] == [{"id": 7}]
    assert [(rejection["task"], rejection["source"]["offset"]) for rejection in bed.rejections(1)] == [("poison", 2)]
    worker.stop()

    heir = local_worker()
    bed.tasks(request("e", cpu=0))
    assert outline(bed.decisions(6)[5:]) == [("assigned", "e")]
    assert heir.seen.drops == []


def test_a_node_that_breaks_rounds_is_found_too(bed, local_worker, monkeypatch):
    fail_on_decision(monkeypatch, "node", "poison")
    local_worker()
    bed.tasks(request("a"))
    bed.decisions(1)
    bed.nodes(node("poison"))
    assert bed.rejections(1)[0]["source"] == {"topic": bed.topics.nodes, "partition": 0, "offset": 0}
    bed.nodes(node("sound"))
    assert bed.decisions(2)[1]["node"] == "sound"


def test_a_cell_whose_timer_raises_is_suspended_and_its_neighbour_goes_on(bed, local_worker, monkeypatch):
    with monkeypatch.context() as patch:
        fail_on_decision(patch, "reason", "deadline_exceeded")
        worker = local_worker().wait_ready()
        bed.nodes(node(cell="well"))
        bed.tasks(request("late", cell="sick", timeout="1s"))
        wait_until(lambda: worker.statuses()[0].suspended_cells == ["sick"], "the cell to be suspended")
        bed.tasks(request("a", cell="well"))
        assert outline(bed.decisions(2)) == [("waiting", "late"), ("assigned", "a")]
        worker.stop()
    local_worker()
    assert outline(bed.decisions(3)[2:]) == [("failed", "late")]
