"""The client's own errors."""

from placement_worker.events.decisions import EventRejected


class RejectedError(ValueError):
    """An event changed nothing: the client's own check refused it, or the worker did."""

    def __init__(self, rejection: EventRejected) -> None:
        super().__init__(rejection)
        self.rejection = rejection
        self.code = rejection.code
        """`malformed`, `invalid`, `too_large`, `unknown_node`, `conflict` or `duplicate`."""

    def __str__(self) -> str:
        return f"{self.code}: {self.rejection.message}"


class DecisionsLostError(Exception):
    """A stream can't go on from where it was told to without missing decisions. Start afresh from an export."""
