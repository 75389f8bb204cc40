"""What can go wrong with Kafka, sorted by what to do about it."""


class UnavailableError(Exception):
    """Kafka can't serve the request now. Trying again may help."""


class SetupError(Exception):
    """Settings, topics or rights are wrong. The message says what to change."""


class HaltError(Exception):
    """Going on with a partition would lose or misread data, so it waits for an operator."""


class OutOfRangeError(UnavailableError):
    """The offset is not in the partition's log."""


def describe(error: BaseException) -> str:
    """The error and its cause on one line."""
    if isinstance(error, UnavailableError | SetupError | HaltError):
        return str(error)
    if isinstance(error, TimeoutError):
        return "no answer in time"
    name, text = type(error).__name__, str(error)
    line = text if name in text else f"{name}: {text}".removesuffix(": ")
    return f"{line} ({describe(error.__cause__)})" if error.__cause__ else line
