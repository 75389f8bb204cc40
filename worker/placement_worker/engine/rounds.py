"""A round: the waiting tasks take their turns in queue order. Those that nothing can have helped are passed over."""

from placement_worker.engine.agenda import AFTER_ALL
from placement_worker.engine.sleepers import EVERY_ROUND
from placement_worker.engine.state import CellState
from placement_worker.engine.stirring import Stir, stirs
from placement_worker.engine.turn import Turns

_IDLE_TURN_WORK = 4  # a turn that publishes nothing has scanned the nodes, which takes longer than a placement


class Rounds:
    def __init__(self, state: CellState) -> None:
        self.turns = Turns(state)
        self._state = state
        self._stirs: list[Stir] = []
        # The changes from before this round. Those made during it also count for the next.
        self._freed: dict[int, None] = {}
        self._changed: dict[int, None] = {}
        self._reservable = False
        self._progress = (0, 0)

    @property
    def due(self) -> bool:
        return bool(self._state.agenda.next_round) or self._state.sleepers.stirred

    def begin(self) -> None:
        state, sleepers = self._state, self._state.sleepers
        self._progress = state.ledger.seq, state.reservations.changes
        if state.parked and not state.context.hold:
            state.agenda.next_round += state.parked
            state.parked.clear()
        if sleepers.line_of:
            sleepers.notify(EVERY_ROUND)
            state.agenda.next_round += [line.keys[0] for line in sleepers.woken]
            sleepers.woken.clear()
        self._freed, self._changed, self._reservable = sleepers.freed_rows, sleepers.changed_rows, sleepers.reservable
        sleepers.freed_rows, sleepers.changed_rows, sleepers.reservable = {}, {}, False
        sleepers.news = bool(self._freed or self._changed or self._reservable)
        state.agenda.begin_round()

    def proceed(self, limit: int) -> int:
        """Take turns until the round is over or the output weighs `limit`. Returns what is left of the limit."""
        state = self._state
        context, agenda, sleepers, by_key = state.context, state.agenda, state.sleepers, state.by_key
        take, touched = self.turns.take, state.gangs.touched
        state.cluster.trim()
        if state.timers.earliest <= context.now:
            agenda.wake_all(state.timers.pop_due(context.now))
        due, gate = agenda.this_round, self._gate()
        while (weight := context.weight) < limit:
            if sleepers.news:
                gate = self._stir()
            if not due or due[-1] > gate:
                if gate == AFTER_ALL:
                    self._end()
                    break
                next(stir for stir in self._stirs if stir.next_key == gate).advance()
                gate = self._gate()
                limit -= 1
                continue
            key = due.pop()
            task = by_key.get(key)
            if task is None or key <= agenda.cursor:
                continue
            agenda.cursor = key
            take(task)
            if touched:
                state.regroup()
            if context.weight == weight:
                limit -= _IDLE_TURN_WORK
        return limit

    def _stir(self) -> int:
        sleepers = self._state.sleepers
        sleepers.news = False
        self._stirs = stirs(
            self._state,
            self._freed | sleepers.freed_rows,
            self._changed | sleepers.changed_rows,
            self._reservable or sleepers.reservable,
        )
        return self._gate()

    def _gate(self) -> int:
        """The queue key of the first sleeper that is still to be tested."""
        return min([stir.next_key for stir in self._stirs]) if self._stirs else AFTER_ALL

    def _end(self) -> None:
        state = self._state
        state.agenda.cursor = AFTER_ALL
        self._stirs = []
        if state.sleepers.watchers and self._progress != (state.ledger.seq, state.reservations.changes):
            state.sleepers.notify(EVERY_ROUND)
        state.ledger.close_round()
