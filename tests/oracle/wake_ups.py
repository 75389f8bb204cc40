"""No wake-up is missed: once an instant is over, no waiting task fits.

Decisions don't say who has reserved what, so this is judged on histories in which nobody reserves.
"""

from tests.oracle.invariants import Audit
from tests.oracle.reference.admission import refusal
from tests.oracle.reference.advice import lapse_advice
from tests.oracle.reference.plans import placed_as_seen_by
from tests.oracle.reference.rules import failed_check, wanted_nodes


def without_reservations(history):
    never = {"reserve_after": 0}
    return [event | never if event["type"] == "task.request" else event for event in history]


class WakeUps(Audit):
    def on_rest(self, now):
        books = self.books
        books.advance(now)
        lapse_advice(books, now)
        self.check_gangs_are_whole()
        for task in books.waiting:
            placed = placed_as_seen_by(books, [task])
            if task.gang or task.is_adoption or books.is_held_back([task]) or refusal(books, [task], placed):
                continue
            nodes = wanted_nodes(books, task, books.nodes.values())
            fitting = [node.id for node in nodes if not failed_check(books, task, node, placed)]
            assert not fitting, f"{task.ref} sleeps while {fitting} could take it"
