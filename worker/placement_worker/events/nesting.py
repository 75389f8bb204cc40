"""How deep JSON text is nested, found without recursion and before any parser sees it."""

import re
from itertools import accumulate

from placement_worker.events.limits import MAX_DEPTH

# The closing quote is optional, so that text which is cut short is still read in one pass.
STRING_PATTERN = rb'"(?:[^"\\]++|\\.)*+"?'
_STRING = re.compile(STRING_PATTERN, re.DOTALL)
_STRING_OR_BRACKETS = re.compile(STRING_PATTERN + rb"|([\[{]+)|([\]}]+)", re.DOTALL)
_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_NOT_BRACKETS = bytes(byte for byte in range(256) if byte not in b"[{]}")


def is_too_deep(raw: bytes, limit: int = MAX_DEPTH) -> bool:
    if len(raw) <= limit or raw.count(b"{") + raw.count(b"[") <= limit:
        return False
    steps = _STRING.sub(b"", raw).translate(_STEPS, _NOT_BRACKETS)
    return max(accumulate(memoryview(steps).cast("b")), default=0) > limit


def top_level(raw: bytes) -> bytes:
    """An object with `[]` in place of each nested value, so that the plain fields of a deep event can be read."""
    pieces = []
    depth = kept_from = 0
    for token in _STRING_OR_BRACKETS.finditer(raw):
        if token.lastindex == 1:
            before, depth = depth, depth + len(token[1])
            if before <= 1 < depth:
                pieces.append(raw[kept_from : token.start() + 1 - before])
        elif token.lastindex == 2:
            before, depth = depth, depth - len(token[2])
            if depth <= 1 < before:
                kept_from = token.start() + before - 1
    return b"[]".join([*pieces, raw[kept_from:]]) if depth == 0 else b""
