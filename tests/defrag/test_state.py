"""What is learned is bounded, cheap to store, and all that a restart needs."""

import random

import pytest

from placement_worker.events.model import SECOND, Spec
from placement_worker.selection.defrag.history import WINDOW, History
from tests.defrag.cells import Cell, model, only


def churn(rng, steps):
    """Batches of events in which tasks and nodes come, change and go."""
    for step in range(steps):
        node = f"n{rng.randrange(12)}"
        if step < 15 or rng.random() < 0.04:
            resources = {"cpu": rng.choice([16, 64]), "memory": "64Gi", "gpu": rng.choice([0, 2, 8])}
            fields = rng.choice([{}, model("x"), model("y"), {"revocable": {"cpu": 8}}, {"state": "cordoned"}])
            yield [{"type": "node.update", "node": node, "state": "ready", "resources": resources} | fields]
        elif rng.random() < 0.01:
            yield [{"type": "node.remove", "node": node}]
        else:
            resources = {
                "cpu": rng.choice([1, 6, rng.randrange(1, 9000) / 1000]),
                "memory": rng.choice([0, "12Gi"]),
                "gpu": rng.choice([0, 0.2, 0.35, 0.5, 1, 1, 4]),
            }
            fields = rng.choice([{}, {}, only("x"), {"revocable": True}, {"preemptible": True, "priority": -1}])
            yield [
                {"type": "task.request", "task": f"t{step}", "resources": resources} | fields,
                {"type": "task.release", "task": f"t{step - 30}"},
            ]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_a_restarted_cell_decides_as_one_that_kept_running(seed):
    steady, restarted, rng = Cell(), Cell(), random.Random(seed)
    placed = 0
    for batch in churn(rng, 350):
        if rng.random() < 0.1:
            restarted.restart()
        expected = steady.send(*batch)
        assert repr(restarted.send(*batch)) == repr(expected)
        placed += sum(bool(getattr(decision, "gpus", ())) for decision in expected)
    assert placed > 100
    assert restarted.learned() == steady.learned()


def test_old_requests_leave_the_changelog_and_a_restart_knows_the_rest():
    cell = Cell()
    cell.node("a", model("x"), gpu=4)
    cell.node("b", model("y"), gpu=4)
    cell.teach(2500, only("y"), gpu=1)
    pages = len(cell.learned())
    cell.teach(1000, only("x"), gpu=1)
    assert len(cell.learned()) == pages == 129
    cell.restart()
    assert cell.place(gpu=1).node == "b"
    assert sum(key.startswith(b'["mix"') for key, _ in cell.written) == 1


def test_a_window_is_at_hand_whatever_the_size_of_the_cell():
    history = History({})
    for count in range(1, 4 * WINDOW):
        history.add((("gpu", count),), Spec())
        if count % 128 in (0, 127):
            for nodes in (0, 300, 50_000):
                settled = history.settled(nodes)
                assert count - WINDOW < settled <= count
                assert history.window(settled)[-1].needs == (("gpu", settled),)


def test_huge_rules_are_not_stored():
    cell = Cell()
    cell.teach(16, {"constraints": [{"attribute": "node", "op": "in", "value": list(range(5000))}]}, gpu=1)
    (page,) = cell.learned().values()
    assert len(page) < 1000


@pytest.mark.parametrize("strategy", ["fair", "binpack"])
def test_other_strategies_learn_nothing_until_a_task_asks_for_defrag(strategy):
    cell = Cell(strategy)
    cell.node("a", gpu=4)
    assert cell.place(gpu=1)
    assert not cell.learned()
    assert cell.place({"strategy": "defrag"}, gpu=1)
    assert cell.learned()


def test_a_cell_with_nothing_left_in_it_forgets_its_mix():
    cell = Cell()
    cell.teach(40, gpu=1)
    assert cell.learned()
    cell.now += 7200 * SECOND
    cell.send()
    assert not cell.learned()
    assert not cell.engine.cells
