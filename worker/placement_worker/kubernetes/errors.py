"""Why an object has no faithful translation."""


class UntranslatableError(Exception):
    """The message names the field."""


class MalformedError(UntranslatableError):
    """An API server would not have accepted the object."""


class UnsupportedError(UntranslatableError):
    """The pod has a hard rule that no event can express, or not yet."""
