"""The one way to make an engine work: events and a time go in; decisions and changed records come out."""

from collections.abc import Iterable, Iterator

from placement_worker.engine.context import Budget, Hold, Output
from placement_worker.engine.engine import Engine
from placement_worker.events.model import InputEvent, TaskRequest
from placement_worker.events.rejection import Rejection


class Driver:
    """Call `apply` for each event, `step` until it returns False, and `take` whenever you like.

    No order of calls is wrong. What has been taken always restores, even in the middle of a round. To keep output
    within the budget, step and take while `blocked` before you apply more; `finish` and `run` do that.
    """

    def __init__(self, engine: Engine | None = None, budget: Budget | None = None, in_turn: bool = False) -> None:
        """With `in_turn` no cell waits for another's round, and an event cuts its own cell's round short.

        Without it, the output is the same whatever the budget.
        """
        self._in_turn = in_turn
        self._resumed_last = False
        self.engine = engine = engine or Engine()
        self._budget = budget or Budget()
        self._context, self._unfinished = engine.context, engine.unfinished
        self._before_input = engine.evicting if in_turn else engine.unfinished

    def apply(
        self,
        event: InputEvent | Rejection,
        now: int,
        trace: str | None = None,
        origin: object = None,
        sent_at: int | None = None,
    ) -> Rejection | None:
        """Apply an event, or answer one that could not be decoded. Returns the rejection, if there is one.

        `trace` comes back with the task's decisions, and `origin` with a rejection in the output. `sent_at` counts
        during a hold: it says what the cell still remembered when the event was sent.
        """
        context = self._context
        if now != context.now:
            context.set_time(now)
        while self._before_input:
            self.engine.resume(self._budget, rounds=not self._in_turn)
        context.sent_at = min(sent_at, now) if sent_at is not None and context.hold else None
        if isinstance(event, Rejection):
            rejection = event
        else:
            try:
                self.engine.apply(event, trace, self._budget)
                return None
            except Rejection as error:
                rejection = error.with_traceback(None)
                rejection.identify(event)
        context.output.rejections.append((len(context.output.decisions), rejection, origin))
        self.engine.refuse(rejection, trace)
        return rejection

    def apply_like(self, model: TaskRequest, events: Iterable[InputEvent | Rejection]) -> int:
        """Call it straight after `apply` has accepted the model. It takes in like requests, untraced, more quickly.

        Returns how many of the first events it has applied. It may have read one more.
        """
        return self.engine.cells[model.cell].apply_like(model, events)

    def step(self, now: int) -> bool:
        """Do one budget's worth of what is unfinished, or else of what is due. False if there was nothing to do."""
        if not self._unfinished and not self.is_due(now):
            return False
        if now != self._context.now:
            self._context.set_time(now)
        self._context.sent_at = None
        if self._before_input:
            self.engine.resume(self._budget, rounds=not self._in_turn)
        elif self._unfinished and not (self._resumed_last and self._has_rounds_to_start(now)):
            self._resumed_last = True
            self.engine.resume(self._budget, in_turn=True)
        else:
            self._resumed_last = False
            self.engine.start_rounds(self._budget)
        return True

    def _has_rounds_to_start(self, now: int) -> bool:
        return (wake_at := self.engine.wake_at) is not None and wake_at <= now

    def take(self) -> Output:
        """The output since the last call."""
        return self.engine.take()

    def finish(self, now: int) -> Iterator[Output]:
        """The output so far, and then that of the unfinished work, a step at a time."""
        yield self.take()
        while self._unfinished:
            self.step(now)
            yield self.take()

    def run(self, now: int) -> Iterator[Output]:
        """Do all that is due at this time. The output comes in pieces that keep to the budget."""
        while self.step(now):
            if self._unfinished or self.full:
                yield self.take()
        yield self.take()

    def finish_node_events(self) -> None:
        """Make the evictions that are certain to come, and decide nothing else. For readers of restored state."""
        self.engine.resume(Budget(), rounds=False)

    @property
    def busy(self) -> bool:
        """A round or a node's evictions were cut short."""
        return bool(self._unfinished)

    @property
    def blocked(self) -> bool:
        """`apply` would first have to finish other work."""
        return bool(self._before_input)

    @property
    def is_repeating(self) -> bool:
        """A round is going over the ground of one that was cut short. More events now could starve the queue's end."""
        return any(cell.is_repeating for cell in self._unfinished)

    @property
    def full(self) -> bool:
        """The output has reached its budget."""
        return self._context.weight >= self._budget.output

    @property
    def wake_at(self) -> int | None:
        """When `step` next has something to do. A time that has passed means at once."""
        return self._context.now if self._unfinished else self.engine.wake_at

    def is_due(self, now: int) -> bool:
        return (wake_at := self.wake_at) is not None and wake_at <= now

    def set_input_time(self, time: int) -> None:
        """All input that was sent up to this time has been applied. No lease lapses past it."""
        self.engine.set_input_time(time)

    @property
    def hold(self) -> Hold:
        return self._context.hold

    @hold.setter
    def hold(self, hold: Hold) -> None:
        self.engine.set_hold(hold)
