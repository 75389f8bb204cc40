"""The cases in cases/*.yaml, each {name, events, expect}, with an `origin` if it restates another scheduler's test.

Each entry of `expect` is a pattern that exactly one output event must match, or `count` of them:
  - a mapping matches when all of its keys do; a list must be equal (a list that is left out is empty);
  - {one_of: [...]} matches any of its values, and {has: TEXT} any string that holds TEXT;
  - `at` is the event's time in seconds since the start.
A case that expects no event.rejected must have none.
"""

from pathlib import Path

import yaml

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
CASES = [
    case
    for file in sorted(Path(__file__).with_name("cases").glob("*.yaml"))
    for case in yaml.load(file.read_text(encoding="utf-8"), _LOADER)
]


def matches(pattern, value):
    if not isinstance(pattern, dict):
        return pattern == ([] if value is None and pattern == [] else value)
    if "one_of" in pattern:
        return any(matches(option, value) for option in pattern["one_of"])
    if "has" in pattern:
        return isinstance(value, str) and pattern["has"] in value
    return isinstance(value, dict) and all(matches(part, value.get(key)) for key, part in pattern.items())
