"""One sent event on its way to an answer."""

import asyncio
from dataclasses import dataclass
from typing import TypeAlias

from placement_worker.events.decisions import (
    AnyDecision,
    EventRejected,
    TaskAdopted,
    TaskAssigned,
    TaskFailed,
    TaskWaiting,
)
from placement_worker.kafka.io.broker_client import Partition

Answer: TypeAlias = TaskAssigned | TaskAdopted | TaskFailed | EventRejected | None
Attempt: TypeAlias = tuple[str, str | None, int | None]  # cell, task, attempt


def answers_invalid_request(decision: AnyDecision) -> bool:
    """Such a request was not accepted, so the failure says nothing about the attempt."""
    return isinstance(decision, TaskFailed) and decision.reason == "invalid"


@dataclass(eq=False, slots=True)
class Ticket:
    target: Partition
    attempt: Attempt | None  # None for an event that has no answer but being applied
    future: "asyncio.Future[Answer]"

    # How far the client had read when it sent the event.
    decisions_from: int = 0
    rejections_from: int = 0

    accepted: bool = False  # the worker has applied it, and has not rejected it
    heard_of: bool = False  # a decision has shown that the attempt waits, or has answered it
    answer: Answer = None

    def hear(self, decision: AnyDecision) -> None:
        """An answer is held back until the event is accepted: it may be that of a request with other content."""
        if answers_invalid_request(decision):
            return  # if it is this event's, a rejection comes too
        if isinstance(decision, TaskAssigned | TaskAdopted | TaskFailed):
            self.answer = self.answer or decision
        self.heard_of |= self.answer is not None or isinstance(decision, TaskWaiting)
        if self.accepted and self.answer is not None:
            self.finish(self.answer)

    def accept(self) -> None:
        self.accepted = True
        if self.attempt is None or self.answer is not None:
            self.finish(self.answer)

    def finish(self, answer: Answer) -> None:
        if not self.future.done():
            self.future.set_result(answer)

    @property
    def in_the_dark(self) -> bool:
        return not (self.heard_of or self.future.done())
