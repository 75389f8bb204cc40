"""The cells of one shard, and which of them have work to do."""

from placement_worker.cluster.task import NEVER
from placement_worker.engine.cell import Cell
from placement_worker.engine.context import Budget, Config, Context, Hold, Output
from placement_worker.engine.crowding import Crowding
from placement_worker.engine.queue.timers import Timers
from placement_worker.engine.state.cell_state import CellState
from placement_worker.engine.store.cell_store import CellStore
from placement_worker.engine.store.records import CellRecord
from placement_worker.events.model import InputEvent, NodeUpdate
from placement_worker.events.rejection import Rejection


class Engine:
    """Hosts any number of cells. It does no I/O and reads no clock, so the same calls give the same output.

    A `Driver` makes it work, and everyone else only reads it. After an exception it must be dropped and restored.
    """

    def __init__(self, config: Config | None = None) -> None:
        self.context = Context(config or Config())
        self.cells: dict[str, Cell] = {}
        self.dormant: dict[str, CellRecord] = {}  # empty cells: only their counters are kept, so `seq` goes on
        self.unfinished: dict[Cell, None] = {}  # those whose round or node event was cut short
        self.evicting: set[Cell] = set()  # those of them with a node event
        self.active_cell: str | None = None
        """The cell that the last call was working in."""
        self.latest_time = 0
        """The time of the last change."""

        self._due: dict[Cell, None] = {}
        self._changed: dict[Cell, None] = {}
        self._overdue: dict[Cell, None] = {}  # those with tasks that wait for a hold to end, so as to expire
        self.awaiting_input: dict[Cell, None] = {}  # those with leases that can't lapse yet
        self._crowding = Crowding(self.cells)
        self._suspended: set[str] = set()
        self._rounds: Timers[Cell] = Timers()
        self._forgetting: Timers[Cell] = Timers()

    # Reading

    @property
    def wake_at(self) -> int | None:
        """When there is next something to start. A time that has passed means at once."""
        hold = self.context.hold
        if hold == Hold.ROUNDS:
            return None
        time = self.context.now if self._due else self._rounds.earliest
        if not hold:
            time = min(time, self._forgetting.earliest)
        return None if time == NEVER else time

    @property
    def waiting(self) -> int:
        return sum(len(cell.state.queue.waiting) for cell in self.cells.values())

    def usage(self) -> dict[str, dict[str, tuple[int, int]]]:
        """For each cell and resource, what is used and the capacity, over the nodes that are up."""
        return {name: cell.state.cluster.usage() for name, cell in self.cells.items()}

    # For the driver

    def apply(self, event: InputEvent, trace: str | None, budget: Budget) -> None:
        """Apply one event, or raise `Rejection` and change nothing."""
        self.active_cell = event.cell
        cell = self.cells.get(event.cell) or self._open(event.cell, type(event) is NodeUpdate)
        if not cell.noted:
            self._admit(cell)
        self.context.weight += 1
        cell.apply(event, trace)
        if cell.state.nodes.unfinished is not None:
            self.context.allow(budget)
            cell.finish_node_event()
            if cell.busy:
                self._review(cell)

    def refuse(self, rejection: Rejection, trace: str | None) -> None:
        """Publish the failure that an invalid request is owed, so that nobody waits for it."""
        if not rejection.is_request or rejection.code not in ("invalid", "too_large") or rejection.cell is None:
            return
        self.active_cell = rejection.cell
        try:
            cell = self.cells.get(rejection.cell) or self._wake(rejection.cell)  # if only until it has answered
        except Rejection:
            return  # a decision needs a cell to number it
        self._admit(cell)
        cell.refuse(rejection, trace)

    def start_rounds(self, budget: Budget) -> None:
        """Run one round in each cell that is due."""
        context = self.context
        context.allow(budget)
        self._due.update(dict.fromkeys(self._rounds.pop_due(context.now)))
        for cell in list(self._due):
            if context.allowance <= 0:
                break
            del self._due[cell]
            if cell.state.name not in self._suspended:
                self._run(cell)
        if not context.hold and (cells := self._forgetting.pop_due(context.now)):
            context.allow(Budget(budget.work))  # its own budget, or a loaded engine would never forget
            for cell in cells:
                self._enter(cell)
                cell.forget()
                self._review(cell)

    def resume(self, budget: Budget, rounds: bool = True, in_turn: bool = False) -> None:
        """Go on with the work that was cut short, and start nothing new. `in_turn` sends a slow cell to the back."""
        self.context.allow(budget)
        for cell in list(self.unfinished):
            if self.context.allowance <= 0:
                break
            if cell.state.nodes.unfinished is not None:
                self._note(cell)
                self._enter(cell)
                cell.finish_node_event()
                self._review(cell)
            elif rounds:
                if in_turn:
                    del self.unfinished[cell]
                self._run(cell)

    def take(self) -> Output:
        context = self.context
        output = context.take()
        for cell in self._changed:
            state, cell.noted = cell.state, False
            if state.defrag.history.count and state.is_empty:
                state.defrag.forget()
            if context.config.stores:
                self.active_cell = state.name
                cell.store.write(output.changes)
            state.changed.clear()
            if cell not in self._due and not cell.busy and state.is_empty:
                self._close(cell)
        if output.changes or output.decisions:
            self.latest_time = context.now
        self._changed.clear()
        self._crowding.reset()
        return output

    def set_hold(self, hold: Hold) -> None:
        self.context.hold = hold
        if self._overdue and not hold:
            self._due.update(self._overdue)
            self._overdue.clear()
        self._resume_leases()

    def set_input_time(self, time: int) -> None:
        self.context.input_time = time
        self._resume_leases()

    def _resume_leases(self) -> None:
        for cell in [cell for cell in self.awaiting_input if not cell.awaits_input]:
            del self.awaiting_input[cell]
            self._due[cell] = None

    def suspend(self, name: str) -> None:
        """Run no more rounds in this cell, for as long as this engine lives. Its events are still applied."""
        self._suspended.add(name)
        if (cell := self.cells.get(name)) is not None:
            cell.state.queue.active.end_round()
            self._review(cell)

    # For the replica

    def add_restored(self, store: CellStore) -> None:
        cell = self.cells[store.state.name] = Cell(store)
        if cell.state.is_empty and cell.state.decisions.seq == cell.state.decisions.seq_before_round:
            self._close(cell)
        else:
            self._review(cell)
            self._due[cell] = None

    def _admit(self, cell: Cell) -> None:
        """An event is about to change the cell, so a round that is under way there must start again."""
        if cell.state.queue.active.in_round:
            cell.cut_round_short()
            self._review(cell)
        self._note(cell)

    def _note(self, cell: Cell) -> None:
        cell.noted = True
        self._due[cell] = self._changed[cell] = None

    def _enter(self, cell: Cell) -> None:
        self.active_cell = cell.state.name
        self._changed[cell] = None

    def _run(self, cell: Cell) -> None:
        self._enter(cell)
        cell.noted = False
        cell.run()
        self._review(cell)
        if not cell.busy and (cell.state.queue.wants_round or cell.next_round_at <= self.context.now):
            self._due[cell] = None

    def _review(self, cell: Cell) -> None:
        """Take note of what the cell has left to do."""
        if cell.busy:
            self.unfinished[cell] = None
        else:
            self.unfinished.pop(cell, None)
        if cell.state.nodes.unfinished is None:
            self.evicting.discard(cell)
        else:
            self.evicting.add(cell)
        if cell.is_overdue:
            (self._overdue if self.context.hold else self._due)[cell] = None
        if cell.awaits_input:
            self.awaiting_input[cell] = None
        self._rounds.set(cell, cell.next_round_at)
        self._forgetting.set(cell, cell.next_forgetting_at)

    def _open(self, name: str, brings_node: bool) -> Cell:
        """Cells with no nodes, which a misspelt name makes, never keep out a cell with nodes."""
        most = self.context.config.limits.active_cells
        if len(self.cells) >= most:
            if (idle := self._crowding.pop_idle()) is not None:
                self._enter(idle)
                idle.forget_all()
            if len(self.cells) >= 2 * most or not (idle or (brings_node and self._crowding.admit_nodes(most))):
                raise Rejection("too_large", f"cell: a partition holds at most {most:,} cells in use")
        self.active_cell = name
        return self._wake(name, brings_node)

    def _wake(self, name: str, brings_node: bool = False) -> Cell:
        limits = self.context.config.limits
        names = len(self.cells) + len(self.dormant) - brings_node * limits.active_cells
        if name not in self.dormant and names >= limits.cell_names:
            raise Rejection("too_large", f"cell: a partition keeps count for at most {limits.cell_names:,} cells")
        cell = self.cells[name] = Cell(CellStore(CellState(name, self.context)))
        if (counters := self.dormant.pop(name, None)) is not None:
            cell.store.counters.upsert((), counters)
        return cell

    def _close(self, cell: Cell) -> None:
        state = cell.state
        del self.cells[state.name]
        if (counters := cell.store.counters.encode(())) is not None:
            self.dormant[state.name] = counters
        self._rounds.set(cell, NEVER)
        self._forgetting.set(cell, NEVER)
        self._overdue.pop(cell, None)
        self.awaiting_input.pop(cell, None)
        state.cluster.node_caches.clear()  # they are its only reference cycles
