"""Logs as one JSON object a line. Code logs through the standard library, with its fields in `extra`."""

import logging
import sys
import time
from datetime import UTC, datetime

import orjson

__all__ = ["Outage", "configure_logging"]

_BUILT_IN = {*vars(logging.makeLogRecord({})), "message", "asctime", "taskName"}
_GRACE_SECONDS = 1
_REMINDER_SECONDS = 30


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        entry.update((name, value) for name, value in vars(record).items() if name not in _BUILT_IN)
        if record.exc_info:
            entry["error"] = self.formatException(record.exc_info)
        try:
            return orjson.dumps(entry, default=str, option=orjson.OPT_UTC_Z).decode()
        except TypeError:  # such as a lone surrogate
            safe = {name: str(value).encode(errors="backslashreplace").decode() for name, value in entry.items()}
            return orjson.dumps(safe).decode()


def configure_logging(level: str) -> None:
    """Send all logs to standard error."""
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(JsonFormatter())
    logging.basicConfig(level=level.upper(), handlers=[handler], force=True)
    logging.captureWarnings(True)
    # aiokafka logs every retry as an error, and at debug level it logs passwords.
    logging.getLogger("aiokafka").setLevel(logging.INFO if level == "debug" else logging.CRITICAL)
    logging.getLogger("asyncio").addFilter(_is_not_an_echo)


def _is_not_an_echo(record: logging.LogRecord) -> bool:
    """aiokafka copies a failure that we have handled into futures that nobody awaits, and asyncio reports each."""
    kind = record.exc_info[0] if record.exc_info else None
    return not (kind and kind.__module__.startswith("aiokafka") and "never retrieved" in record.getMessage())


class Outage:
    """Reports a failure that keeps repeating: once it has lasted a second, now and then, and when it ends."""

    def __init__(self, log: logging.Logger, failing: str, recovered: str | None, **fields: object) -> None:
        self._log, self._failing, self._recovered, self._fields = log, failing, recovered, fields
        self._began: float | None = None
        self._told: float | None = None

    @property
    def lasts(self) -> bool:
        """It has gone on for long enough to be logged."""
        return self._told is not None

    def report(self, cause: str) -> None:
        now = time.monotonic()
        if self._began is None:
            self._began = now
        if now - self._began >= _GRACE_SECONDS and (self._told is None or now - self._told >= _REMINDER_SECONDS):
            self._told = now
            self._log.warning(self._failing, extra={**self._fields, "cause": cause})

    def end(self) -> None:
        if self._told is not None and self._began is not None and self._recovered:
            seconds = round(time.monotonic() - self._began, 1)
            self._log.info(self._recovered, extra={**self._fields, "seconds": seconds})
        self._began = self._told = None
