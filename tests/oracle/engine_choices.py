"""Records what the engine chose where the rules leave it free, to offer the same to the oracle."""

from collections import defaultdict
from unittest.mock import patch

from placement_worker.engine.state.reservations import Reservations
from placement_worker.events.times import format_time
from tests.oracle.hosted_engine import HostedEngine
from tests.oracle.playback import play


class EngineChoices:
    """Plays a history to the engine. A choice is offered only at the time and `seq` at which the engine made it."""

    def __init__(self, history):
        self._decisions, self._reservations = defaultdict(list), defaultdict(list)
        stores = any(event["type"] == "takeover" for event in history)
        hosted, reserve = HostedEngine(stores=stores), Reservations.reserve

        def noting(reservations, members, node_ids, *more):
            cell = members[0].request.cell
            state = hosted.driver.engine.cells[cell].state
            names = [task.request.task for task in members]
            self._reservations[cell, state.context.now, state.decisions.seq, *names].append(list(node_ids))
            reserve(reservations, members, node_ids, *more)

        with patch.object(Reservations, "reserve", noting):
            self.log = play(hosted, history)
        for _, kind, what in self.log:
            if kind == "decision":
                self._decisions[what["cell"]].append(what)

    def _upcoming(self, cell):
        now = format_time(cell.now)
        return (each for each in self._decisions[cell.name][len(cell.decisions) :] if each["time"] == now)

    def placement(self, cell, unit):
        unplaced, decisions = {task.ref.task for task in unit}, []
        for decision in self._upcoming(cell):
            is_assignment = decision["type"] == "task.assigned"
            if (decision if is_assignment else decision.get("by", {})).get("task") not in unplaced:
                break
            decisions.append(decision)
            if is_assignment:
                unplaced.remove(decision["task"])
        return [] if unplaced else decisions

    def reservations(self, cell, unit):
        return self._reservations.get((cell.name, cell.now, len(cell.decisions), *(task.ref.task for task in unit)), [])

    def explanation(self, cell):
        return next((each["explanation"] for each in self._upcoming(cell) if "explanation" in each), {})
