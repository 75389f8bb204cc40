"""Plans on the cells that the oracle's random histories leave: queues, gangs, adoptions, leases and reservations."""

import json
import os

import pytest

from placement_worker.events.model import DEFAULT_CELL
from placement_worker.planning.question import Question, read_templates
from placement_worker.planning.sandbox import Original, Sandbox
from placement_worker.simulate.files import EventFile
from placement_worker.simulate.simulation import Simulation
from placement_worker.simulate.timeline import Timeline
from tests.oracle.rule_histories import rule_history

TEMPLATE = b'{"type": "node.update", "node": "new", "zone": "a", "resources": {"cpu": 8, "memory": "16Gi", "gpu": 2}}'
QUESTIONS = [
    *(Question(goal) for goal in ("rebalance", "consolidate", "make-room")),
    Question("scale-up", templates=read_templates("-", [(1, TEMPLATE)])),
]


@pytest.mark.parametrize("seed", range(int(os.environ.get("PLAN_SEEDS", 40))))
def test_a_plan_leaves_the_cell_as_it_was_and_is_the_same_on_a_copy(seed):
    history = rule_history(seed, ("fair", "binpack", "defrag"))
    simulation = Simulation(Timeline([EventFile.of(json.dumps(event).encode() for event in history)]))
    for _ in simulation.run(to_the_end=False):
        pass
    state, now = simulation.engine.cells[DEFAULT_CELL].state, simulation.now
    original = Original(state, now)
    for question in QUESTIONS:
        assert question.answer(state, now) == question.answer(Sandbox(original).state, now)
    assert Original(state, now).records == original.records
