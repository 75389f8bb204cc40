"""Changes a history of events in ways that mostly stay valid, so that the engine gets to see the result."""

import copy
import json
from functools import cache

from tests.conformance.cases import CASES

EDGES = [0, 1, 2, 64, 0.001, 0.999, 10_000, 65_535, 2**31, 2**50, 2**53, -(2**53), "", "node", "gpu", "1us", "365d"]
EDGES += ["0001-01-01T00:00:00Z", "9999-12-31T23:59:59Z", "defrag", "down", True, [], {}, None]


def places(value):
    """Every container in a JSON value, with each of its keys."""
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


@cache
def _known_events():
    return [event for case in CASES for event in case["events"] if isinstance(event, dict) and "type" in event]


def mutate(events, chance):
    """Changes the list of JSON objects in place."""
    donor = copy.deepcopy(chance.choice(_known_events()))
    event = chance.choice(events or [donor])
    position = chance.randint(0, len(events))
    match chance.randrange(6):
        case 0:
            events.insert(position, donor)
        case 1:
            events.insert(position, copy.deepcopy(event) | {"at": chance.choice([0, 1, 11, 301, 4000])})
        case 2:
            del events[position : position + 1]
        case 3:
            like = chance.choice([other for other in _known_events() if other["type"] == event.get("type")] or [donor])
            field = chance.choice(list(like))
            event[field] = copy.deepcopy(like[field])
        case 4 if "task" in event:
            events.insert(position, {"type": "task.release", "task": event["task"]})
        case _:
            container, key = chance.choice(list(places(event)))
            container[key] = copy.deepcopy(chance.choice(EDGES))


def as_lines(events):
    return "\n".join(map(json.dumps, events)).encode()
