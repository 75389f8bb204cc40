"""What keeps a partition from answering as it should, for the log, the metrics and `/readyz`."""

import logging
import time
from typing import Literal, TypeAlias

log = logging.getLogger(__name__)

Kind: TypeAlias = Literal[
    "halted",
    "long_round",
    "missing_topic",
    "open_transaction",
    "stray_state",
    "throttled",
    "unreachable_input",
    "unreadable_input",
]
_REMINDER_SECONDS = 60.0


class Troubles:
    """One partition's troubles. Report one for as long as it lasts, and clear it when it is over."""

    def __init__(self, partition: int) -> None:
        self._partition = partition
        self._causes: dict[tuple[Kind, str], str] = {}
        self._told: dict[tuple[Kind, str], float] = {}

    @property
    def current(self) -> dict[str, str]:
        """Each kind that there is now, with its causes in words."""
        causes: dict[str, str] = {}
        for (kind, _), cause in sorted(self._causes.items()):
            causes[kind] = f"{causes[kind]}; {cause}" if kind in causes else cause
        return causes

    def report(self, kind: Kind, cause: str, subject: str = "") -> None:
        """`subject` tells two troubles of one kind apart, such as those of two topics."""
        key, now = (kind, subject), time.monotonic()
        self._causes[key] = cause
        if key not in self._told or now - self._told[key] >= _REMINDER_SECONDS:
            self._told[key] = now
            log.warning(
                "the partition has trouble", extra={"partition": self._partition, "trouble": kind, "cause": cause}
            )

    def clear_all(self, kind: Kind) -> None:
        for other, subject in list(self._causes):
            if other == kind:
                self.clear(kind, subject)

    def clear(self, kind: Kind, subject: str = "") -> None:
        if (cause := self._causes.pop((kind, subject), None)) is not None:
            del self._told[kind, subject]
            log.info("the trouble is over", extra={"partition": self._partition, "trouble": kind, "cause": cause})
