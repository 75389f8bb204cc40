"""Compares what a page shows with what a command printed."""

import re

_TIME = r"\b(?:\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|\+00:00)?"
_DURATION = r"\b(?:\d+(?:\.\d+)?(?:ms|[dhms]| s) ?)+\b"


def matches(shown, printed):
    """Times, durations and the widths of columns may differ. `...` stands for any lines, or for the rest of one."""
    pattern = "".join(map(_pattern, _lines(shown)))
    return bool(re.fullmatch(pattern, "".join(line + "\n" for line in _lines(printed))))


def _pattern(line):
    if line == "...":
        return r"(?:.*\n)*"
    return re.escape(line.removesuffix("...")) + (r".*\n" if line.endswith("...") else r"\n")


def _lines(text):
    return [
        " ".join(re.sub(f"{_TIME}|{_DURATION}", " TIME ", line).split()) for line in text.splitlines() if line.strip()
    ]
