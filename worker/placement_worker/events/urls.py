"""The URLs at which workers say that they can be reached. They end up in headers and links."""

import re

_URL = re.compile(
    r"https?://(?P<host>[a-z0-9_][a-z0-9_.-]*|\[[0-9a-f:.]+\])(?::(?P<port>[0-9]{1,5}))?(?:/[a-z0-9_.~%-]+)*/?",
    re.ASCII | re.IGNORECASE,
)
_LONGEST = 500
_WILDCARDS = ("0.0.0.0", "[::]")


def base_url(text: str) -> str:
    """The URL, ending in a slash. Raises ValueError."""
    match = _URL.fullmatch(text) if len(text) <= _LONGEST else None
    if match is None or not 1 <= int(match["port"] or 1) <= 65535:
        raise ValueError("expected http://HOST:PORT or https://HOST:PORT, with a path at most")
    if match["host"] in _WILDCARDS:
        raise ValueError("expected an address that others can reach, not a wildcard")
    origin_end = match.end("port" if match["port"] else "host")
    return text[:origin_end].lower() + text[origin_end:].removesuffix("/") + "/"
