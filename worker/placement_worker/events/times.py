"""Durations and times, to and from integer microseconds."""

import re
from datetime import UTC, datetime, timedelta
from functools import lru_cache

from placement_worker.events.limits import MAX_DURATION, MIN_LEASE, MIN_RETRY_INTERVAL
from placement_worker.events.model import SECOND
from placement_worker.events.values import Number, expected, show, too_large

_UNITS = {"d": 86_400 * SECOND, "h": 3600 * SECOND, "m": 60 * SECOND, "s": SECOND, "ms": 1000, "us": 1}
_SPELLINGS = _UNITS | {"": SECOND, "\N{MICRO SIGN}s": 1, "ns": 0.001}  # Go prints the last two
_NUMBER = r"(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)"
_UNIT = "(?:ms|us|\N{MICRO SIGN}s|ns|d|h|m|s)"
_PLAIN = f"{_NUMBER}|(?:{_NUMBER} ?{_UNIT} ?)+"
# ISO 8601 days and time. Months and years have no fixed length.
_ISO = f"[Pp](?=.)(?:{_NUMBER}[Dd])?(?:[Tt](?=.)(?:{_NUMBER}[Hh])?(?:{_NUMBER}[Mm])?(?:{_NUMBER}[Ss])?)?"
DURATION_PATTERN = f"{_PLAIN}|{_ISO}"
_DURATION = re.compile(DURATION_PATTERN)
_TERM = re.compile(f"({_NUMBER}) ?({_UNIT}?)")
_TIME = re.compile(
    r"(\d{4}-\d\d-\d\d)[Tt ]((?:[01]\d|2[0-3]):\d\d):([0-5]\d|60)(?:\.(\d+))?([Zz]|[+-]\d\d(?::?[0-5]\d)?)", re.ASCII
)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_EARLIEST = (datetime.min.replace(tzinfo=UTC) - _EPOCH) // _MICROSECOND
_LATEST = (datetime.max.replace(tzinfo=UTC) - _EPOCH) // _MICROSECOND


def parse_duration(value: object) -> int:
    """Seconds as a number, or text such as "1h30m", to the nearest microsecond. Raises BadValue, a ValueError."""
    micros: float = -1
    if type(value) is int or type(value) is float:
        micros = value * SECOND
    elif isinstance(value, Number):
        micros = float(value.text) * SECOND
    elif isinstance(value, str) and _DURATION.fullmatch(value):
        micros = sum(float(number) * _SPELLINGS[unit] for number, unit in _TERM.findall(value.lower()))
    if 0 <= micros <= MAX_DURATION:
        return round(micros) or int(micros > 0)  # 0 often means "no limit", so nothing else may become 0
    if micros > MAX_DURATION:
        raise too_large(f"{show(value)} is past the limit of 365 days")
    raise expected('a duration of 0 or more: seconds, or text such as "500ms", "30s", "1h30m" or "PT30S"', value)


def parse_retry_interval(value: object) -> int:
    interval = parse_duration(value)
    if interval < MIN_RETRY_INTERVAL:
        raise expected(f"{format_duration(MIN_RETRY_INTERVAL)} or more", value)
    return interval


def parse_lease(value: object) -> int:
    lease = parse_duration(value)
    if 0 < lease < MIN_LEASE:
        raise expected(f"{format_duration(MIN_LEASE)} or more, or 0 for none", value)
    return lease


def format_duration(micros: int) -> str:
    """Exact text such as "1h30m" or "1.5s"."""
    if micros < 0:
        return "-" + format_duration(-micros)
    if 0 < micros < SECOND:
        return f"{micros}us" if micros % 1000 else f"{micros // 1000}ms"
    text = ""
    for unit in "dhm":
        number, micros = divmod(micros, _UNITS[unit])
        if number:
            text += f"{number}{unit}"
    if micros or not text:
        text += f"{micros // SECOND}.{micros % SECOND:06}".rstrip("0").rstrip(".") + "s"
    return text


def parse_time(text: object) -> int:
    """An RFC 3339 time, rounded up to a microsecond. Raises BadValue, a ValueError."""
    problem = 'a time with an offset, such as "2026-01-01T12:00:00Z"'
    match = _TIME.fullmatch(text) if isinstance(text, str) else None
    if match is None:
        raise expected(problem, text)
    day, minute, seconds, fraction, offset = match.groups("")
    try:
        start = datetime.fromisoformat(f"{day}T{minute}{offset.upper()}")
    except ValueError:
        raise expected(problem, text) from None
    micros = int(seconds) * SECOND + int(fraction[:6].ljust(6, "0")) + bool(fraction[6:].strip("0"))
    return max(_EARLIEST, min((start - _EPOCH) // _MICROSECOND + micros, _LATEST))


def format_time(micros: int) -> str:
    """RFC 3339 in UTC. The width is fixed, so times sort as text. It stops at the end of the year 9999."""
    if micros > _LATEST:
        micros = _LATEST
    return f"{_format_second(micros // SECOND)}.{micros % SECOND:06}Z"


@lru_cache(maxsize=16)
def _format_second(second: int) -> str:
    return (_EPOCH + timedelta(seconds=second)).isoformat()[:19]
