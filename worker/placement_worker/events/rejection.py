"""The one error that bad input raises."""

from msgspec import Raw

from placement_worker.events.decisions import EventRejected, RejectionCode
from placement_worker.events.model import InputEvent, MoveRequest, TaskRelease, TaskRequest, TaskUpdate

PAYLOAD_BYTES = 1024


class Rejection(Exception):
    """An event that changes nothing, with as much of its identity as could be read."""

    def __init__(self, code: RejectionCode, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.cell: str | None = None
        self.task: str | None = None
        self.attempt: int | None = None
        self.job: str | None = None
        self.queue: str | None = None
        self.metadata: Raw | None = None
        self.at: int | None = None
        self.is_request = False  # a request or an adoption, so somebody waits for an answer

    def identify(self, event: InputEvent) -> None:
        """Take the identity of an event that was read whole."""
        self.cell, self.at = event.cell, event.at
        if isinstance(event, TaskRequest | TaskRelease | TaskUpdate | MoveRequest):
            self.task, self.attempt = event.task, event.attempt
        if isinstance(event, TaskRequest):
            self.job, self.metadata, self.is_request = event.job, event.metadata, True
            self.queue = event.queue

    def report(self, source: dict[str, str | int], payload: bytes | None) -> EventRejected:
        text = (payload or b"")[:PAYLOAD_BYTES].decode(errors="replace")
        return EventRejected(self.code, self.message, source, text, self.cell, self.task, self.attempt)
