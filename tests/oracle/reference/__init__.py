"""The placement rules, written to be read rather than to be fast: the oracle that the engine is held to.

Every waiting task is tried on every node in every round, and nothing is cached. It shares only the parsed events, the
comparison operators and the spelling of output values with the engine. It leaves out `defrag`, whose formula is free to
change, and the limits on the size of a cell.
"""

from placement_worker.events.model import (
    MoveRequest,
    NodeRemove,
    NodeUpdate,
    PolicyUpdate,
    TaskAdopt,
    TaskRelease,
    TaskRequest,
    TaskUpdate,
)
from placement_worker.events.rejection import Rejection
from placement_worker.wire.decode import decode
from tests.oracle.reference import advice, inputs, leases, updates
from tests.oracle.reference.choices import NoOffers
from tests.oracle.reference.rounds import next_round_at, run_rounds
from tests.oracle.reference.state import Cell

HANDLERS = {
    NodeUpdate: inputs.update_node,
    NodeRemove: inputs.remove_node,
    PolicyUpdate: inputs.update_policy,
    TaskRequest: inputs.request_task,
    TaskAdopt: inputs.request_task,
    TaskRelease: inputs.release_task,
    TaskUpdate: updates.update_task,
    MoveRequest: advice.ask,
}


class Oracle:
    def __init__(self, choices=None):
        self.choices = choices or NoOffers()
        self.cells = {}
        self.taken = {}
        self.behind = False
        self.input_time = None

    def cell(self, name, now, sent=None):
        cell = self.cells.setdefault(name, Cell(name, self.choices))
        cell.advance(now, sent)
        cell.behind, cell.input_time = self.behind, self.input_time
        return cell

    def apply(self, raw, now, sent):
        """Apply one record. Returns the code that it is rejected with, if any."""
        try:
            event = decode(raw)
        except Rejection as rejection:
            if rejection.is_request and rejection.task and rejection.cell:
                inputs.answer_invalid(self.cell(rejection.cell, now, sent), rejection)
            return rejection.code
        cell = self.cell(event.cell, now, sent)
        try:
            HANDLERS[type(event)](cell, event)
        except Rejection as rejection:
            if rejection.code == "invalid" and isinstance(event, TaskRequest):
                inputs.answer_invalid(cell, event)
            return rejection.code
        cell.review_gangs()
        return None

    def set_input_time(self, time):
        self.input_time = time

    def take_over(self, now):
        for name in self.cells:
            leases.start_afresh(self.cell(name, now))

    def settle(self, now):
        for name in self.cells:
            run_rounds(self.cell(name, now))

    @property
    def wake_at(self):
        return min((time for time in map(next_round_at, self.cells.values()) if time is not None), default=None)

    def holders(self):
        return {name: cell.holders() for name, cell in self.cells.items()}

    def take(self):
        decisions = [each for name, cell in self.cells.items() for each in cell.decisions[self.taken.get(name, 0) :]]
        self.taken = {name: len(cell.decisions) for name, cell in self.cells.items()}
        return decisions
