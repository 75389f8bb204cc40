"""Copies of a cell, made through its stored records, on which the real engine may run."""

from collections.abc import Iterable
from typing import Any

from placement_worker.engine import Driver, Replica
from placement_worker.engine.cell import Cell
from placement_worker.engine.state.cell_state import CellState
from placement_worker.engine.store.cell_store import CODECS, CellStore
from placement_worker.engine.store.records import encode
from placement_worker.events.decisions import AnyDecision, TaskAssigned, TaskEvicted
from placement_worker.events.model import TaskRef


class Original:
    """The cell that is asked about. Nothing here changes it."""

    def __init__(self, state: CellState, now: int) -> None:
        self.name, self.now, self.config = state.name, now, state.context.config
        self.size = len(state.cluster.nodes) + len(state.cluster.placed) + len(state.queue.waiting)
        self.records: list[tuple[bytes, bytes]] = []
        keys = _keys(state)
        for codec in (each(state) for each in CODECS):
            for key in keys[codec.kind]:
                if (record := codec.encode(key)) is not None:
                    parts = tuple(key) if isinstance(key, tuple) else (key,)
                    self.records.append((encode((codec.kind, state.name, *parts)), encode(record)))


def _keys(state: CellState) -> dict[str, Iterable[Any]]:
    return {
        "policy": [()],
        "node": {**state.cluster.nodes, **state.nodes.removed.by_node},
        "task": {**state.cluster.placed, **state.queue.waiting, **state.ended.by_task},
        "stopping": [(ref.task, ref.attempt) for ref in state.stopping.by_task],
        "disruption": [(ref.task, ref.attempt) for ref in state.disruptions.by_ref],
        "move": state.move_requests,
        "failures": state.failures.times,
        "queue": state.lingering.since,
        "mix": state.defrag.history.pages,
        "cell": [()],
    }


class Sandbox:
    def __init__(self, original: Original) -> None:
        replica = Replica(original.config)
        for key, value in original.records:
            replica.apply(key, value)
        for _ in replica.promote():
            pass
        self.now, self.driver, engine = original.now, Driver(replica.engine), replica.engine
        engine.context.set_time(self.now)
        if original.name not in engine.cells:
            engine.cells[original.name] = Cell(CellStore(CellState(original.name, engine.context)))
        self.cell = engine.cells[original.name]
        self.state = self.cell.state

    def run(self) -> list[AnyDecision]:
        """The decisions of the rounds that are due now."""
        while self.driver.step(self.now):
            pass
        return self.state.context.take().decisions

    def admit(self) -> list[TaskRef]:
        """Run those rounds, and return the tasks that they leave placed."""
        decisions = self.run()
        lost = {(each.task, each.attempt) for each in decisions if isinstance(each, TaskEvicted)}
        assigned = [(each.task, each.attempt) for each in decisions if isinstance(each, TaskAssigned)]
        return [TaskRef(*each) for each in assigned if each not in lost]
