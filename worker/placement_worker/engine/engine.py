"""The engine: events and a time go in; decisions, changed state and the next time to run come out."""

from msgspec import structs

from placement_worker.cluster.task import NEVER
from placement_worker.engine.agenda import AFTER_ALL
from placement_worker.engine.cell import APPLY, Cell
from placement_worker.engine.changelog import cell_record, write_changes
from placement_worker.engine.context import Context, Hold, Output
from placement_worker.engine.records import CellRecord
from placement_worker.engine.state import CellState
from placement_worker.engine.task_events import answer_invalid
from placement_worker.engine.timers import Timers
from placement_worker.events import limits
from placement_worker.events.model import InputEvent, Policy, Strategy
from placement_worker.events.rejection import Rejection

_EVICTIONS_AT_ONCE = 1000  # an event that sets off more leaves the engine busy


class Engine:
    """Hosts any number of cells. It does no I/O and reads no clock, so the same calls give the same output.

    After an exception other than `Rejection` it must be dropped and restored.
    """

    def __init__(
        self, defaults: Policy | None = None, changelog: bool = False, strategy: Strategy | None = None
    ) -> None:
        self.cells: dict[str, Cell] = {}
        self.dormant: dict[str, CellRecord] = {}  # empty cells: only their counters are kept, so `seq` goes on
        self.busy = False
        """Work was cut short. Call `resume` until this is False before any `apply` or `run`."""
        self.active_cell: str | None = None
        """The cell that the last call was working in."""
        self.latest_time = 0
        """The time of the last change."""

        self.defaults = Policy() if defaults is None else defaults
        self._strategy = strategy
        self._context = Context(changelog)
        self._due: dict[Cell, None] = {}
        self._unfinished: dict[Cell, None] = {}
        self._changed: dict[Cell, None] = {}
        self._parked: dict[Cell, None] = {}
        self._suspended: set[str] = set()
        self._rounds: Timers[Cell] = Timers()
        self._forgetting: Timers[Cell] = Timers()

    def apply(self, event: InputEvent, now: int, trace: str | None = None) -> None:
        """Apply one event, or raise `Rejection` and change nothing. `trace` comes back with the task's decisions."""
        context = self._context
        if now != context.now:
            context.set_time(now)
        self.active_cell = event.cell
        try:
            cell = self.cells.get(event.cell) or self._open(event.cell)
            if not cell.noted:
                self._note(cell)
            state = cell.state
            context.weight += 1
            APPLY[type(event)](state, event, trace)
        except Rejection as rejection:
            rejection.identify(event)
            raise
        if state.gangs.touched:
            state.regroup()
        if state.settling is not None:
            cell.settle(context.weight + _EVICTIONS_AT_ONCE)
            if cell.busy:
                self._review(cell)

    def refuse(self, rejection: Rejection, now: int, trace: str | None = None) -> None:
        """Publish the failure that an invalid request is owed, so that nobody waits for it."""
        if not rejection.is_request or rejection.code not in ("invalid", "too_large") or rejection.cell is None:
            return
        self._context.set_time(now)
        self.active_cell = rejection.cell
        try:
            cell = self.cells.get(rejection.cell) or self._open(rejection.cell)
        except Rejection:
            return  # a decision needs a cell to number it
        self._note(cell)
        answer_invalid(cell.state, rejection, trace)

    def run(self, now: int, budget: int | None = None) -> None:
        """Run one round in each cell that is due. `budget` bounds the work, in units of about one decision."""
        limit = self._start(now, budget)
        context = self._context
        if context.hold == Hold.ROUNDS:
            return
        self._due.update(dict.fromkeys(self._rounds.pop_due(now)))
        for cell in list(self._due):
            if context.weight >= limit:
                break
            del self._due[cell]
            if cell.state.name not in self._suspended:
                limit = self._work(cell, limit)
        if not context.hold:
            forget_limit = self._start(now, budget)  # its own budget, or a loaded engine would never forget
            for cell in self._forgetting.pop_due(now):
                self._enter(cell)
                cell.forget(forget_limit)
                self._review(cell)

    def resume(self, now: int, budget: int | None = None) -> None:
        """Carry on with the work that was cut short, and start nothing new."""
        limit = self._start(now, budget)
        for cell in list(self._unfinished):
            if self._context.weight >= limit:
                break
            if cell.state.settling is None:
                limit = self._work(cell, limit)
            else:
                self._note(cell)
                self._enter(cell)
                cell.settle(limit)
                self._review(cell)

    def take(self) -> Output:
        """The output since the last call. What has been taken always restores, even while the engine is busy."""
        context = self._context
        output, context.output, context.weight = context.output, Output(), 0
        for cell in self._changed:
            cell.noted = False
            if cell.state.defrag.history.count and cell.is_empty:
                cell.state.defrag.forget()
            if context.stores:
                self.active_cell = cell.state.name
                write_changes(cell, output.changes)
            cell.state.changed.clear()
            if cell not in self._due and not cell.busy and cell.is_empty:
                self._close(cell)
        if output.changes or output.decisions:
            self.latest_time = context.now
        self._changed.clear()
        return output

    @property
    def wake_at(self) -> int | None:
        """When `run` next has something to do. A time that has passed means at once."""
        hold = self._context.hold
        if hold == Hold.ROUNDS:
            return None
        time = self._context.now if self._due else self._rounds.earliest
        if not hold:
            time = min(time, self._forgetting.earliest)
        return None if time == NEVER else time

    @property
    def weight(self) -> int:
        """The size of the output that has not been taken, in units of at most about a kibibyte."""
        return self._context.weight

    @property
    def waiting(self) -> int:
        return sum(len(cell.state.waiting) for cell in self.cells.values())

    @property
    def hold(self) -> Hold:
        return self._context.hold

    @hold.setter
    def hold(self, hold: Hold) -> None:
        self._context.hold = hold
        if self._parked and not hold:
            self._due.update(self._parked)
            self._parked.clear()

    def usage(self) -> dict[str, dict[str, tuple[int, int]]]:
        """For each cell and resource, what is used and the capacity, over the nodes that are up."""
        return {name: cell.state.cluster.usage() for name, cell in self.cells.items()}

    def suspend(self, name: str) -> None:
        """Run no more rounds in this cell, for as long as this engine lives. Its events are still applied."""
        self._suspended.add(name)
        if (cell := self.cells.get(name)) is not None:
            cell.state.agenda.cursor = AFTER_ALL
            self._review(cell)

    def restore_cell(self, name: str, counters: CellRecord) -> Cell:
        if counters.time > self.latest_time:
            self.latest_time = counters.time
            self._context.set_time(counters.time)
        self.dormant[name] = counters
        return self._wake(name)

    def restored(self, cell: Cell) -> None:
        if cell.is_empty and cell.state.ledger.seq == cell.state.ledger.seq_before_round:
            self._close(cell)
        else:
            self._review(cell)
            self._due[cell] = None

    def _start(self, now: int, budget: int | None) -> int:
        context = self._context
        if now != context.now:
            context.set_time(now)
        return NEVER if budget is None else context.weight + max(1, budget)

    def _note(self, cell: Cell) -> None:
        cell.noted = True
        self._due[cell] = self._changed[cell] = None

    def _enter(self, cell: Cell) -> None:
        self.active_cell = cell.state.name
        self._changed[cell] = None

    def _work(self, cell: Cell, limit: int) -> int:
        self._enter(cell)
        cell.noted = False
        limit = cell.run(limit)
        self._review(cell)
        if not cell.busy and (cell.rounds.due or cell.next_round_at <= self._context.now):
            self._due[cell] = None
        return limit

    def _review(self, cell: Cell) -> None:
        """Take note of what the cell has left to do."""
        if cell.busy:
            self._unfinished[cell] = None
        else:
            self._unfinished.pop(cell, None)
        self.busy = bool(self._unfinished)
        if cell.state.parked:
            (self._parked if self._context.hold else self._due)[cell] = None
        self._rounds.set(cell, cell.next_round_at)
        self._forgetting.set(cell, cell.next_forgetting_at)

    def _open(self, name: str) -> Cell:
        if len(self.cells) >= limits.MAX_ACTIVE_CELLS:
            raise Rejection("too_large", f"cell: a partition holds at most {limits.MAX_ACTIVE_CELLS:,} cells in use")
        if name not in self.dormant and len(self.cells) + len(self.dormant) >= limits.MAX_CELL_NAMES:
            raise Rejection("too_large", f"cell: a partition keeps count for at most {limits.MAX_CELL_NAMES:,} cells")
        return self._wake(name)

    def _wake(self, name: str) -> Cell:
        state = CellState(name, self._context, self.defaults, self._strategy)
        cell = self.cells[name] = Cell(state)
        if (counters := self.dormant.pop(name, None)) is not None:
            ledger = state.ledger
            ledger.seq, ledger.round, ledger.snapshot = counters.seq, counters.round, counters.snapshot
            ledger.seq_before_round = counters.seq_before_round
            state.arrivals, state.ended.serial = counters.arrivals, counters.endings
            cell.stored = structs.replace(counters, time=0)
        return cell

    def _close(self, cell: Cell) -> None:
        state = cell.state
        del self.cells[state.name]
        if state.ledger.seq:
            self.dormant[state.name] = cell_record(state)
        self._rounds.set(cell, NEVER)
        self._forgetting.set(cell, NEVER)
        self._parked.pop(cell, None)
        state.cluster.invalidate()  # its caches are its only reference cycles
