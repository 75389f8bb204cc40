"""Why an object has no faithful translation."""

from placement_worker.events.values import show


class UntranslatableError(Exception):
    """The message names the field."""


class MalformedError(UntranslatableError):
    """An API server would not have accepted the object."""


class UnsupportedError(UntranslatableError):
    """The pod has a hard rule that no event can express, or not yet."""


def check_among(field: str, value: str, *known: str) -> None:
    """A misspelt keyword would otherwise drop a rule in silence. Raises MalformedError."""
    if value not in known:
        *others, last = filter(None, known)
        raise MalformedError(f"{field}: {show(value)} is not {', '.join(others)} or {last}")
