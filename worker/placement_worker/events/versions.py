"""Dotted versions, and requirements such as ">= 1.2, < 2"."""

import operator
import re
from collections.abc import Callable
from typing import TypeAlias

from placement_worker.events.values import expected

Version: TypeAlias = tuple[tuple[int, str], ...]
"""Each part as its length and digits: that orders like the number, and has no limit on its size."""
Term: TypeAlias = tuple[str, Version]

_ZERO = (0, "")
_VERSION = re.compile(r"v?([0-9]+(?:\.[0-9]+)*)(?:[-+].*)?", re.DOTALL)
_TERM = re.compile(r"(!=|<=|>=|~>|=|<|>)?\s*(\S+)")
_ORDERS: dict[str, Callable[[Version, Version], bool]] = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "~>": operator.ge,
}


def parse_version(text: str) -> Version | None:
    match = _VERSION.fullmatch(text)
    if match is None:
        return None
    parts = (part.lstrip("0") for part in match[1].split("."))
    return tuple((len(part), part) for part in parts)


def parse_requirement(text: str) -> tuple[Term, ...]:
    """Raises BadValue."""
    terms = []
    for term in text.split(","):
        match = _TERM.fullmatch(term.strip())
        version = parse_version(match[2]) if match else None
        if match is None or version is None:
            raise expected(f'terms such as ">= 1.2, < 2", using {" ".join(_ORDERS)}', text)
        terms.append((match[1] or "=", version))
    return tuple(terms)


def satisfies(text: str, terms: tuple[Term, ...]) -> bool:
    version = parse_version(text)
    return version is not None and all(_meets(version, op, bound) for op, bound in terms)


def _meets(version: Version, op: str, bound: Version) -> bool:
    fixed = len(bound) - 1 if op == "~>" else 0
    version += (_ZERO,) * (len(bound) - len(version))
    bound += (_ZERO,) * (len(version) - len(bound))
    return version[:fixed] == bound[:fixed] and _ORDERS[op](version, bound)
