import json

import msgspec
import pytest

from placement_worker.events.model import SECOND
from placement_worker.events.times import parse_time
from placement_worker.simulate.simulation import START, simulate
from tests.conformance.cases import CASES, matches
from tests.support.schemas import schema_faults


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_case(case):
    raws = [json.dumps(event).encode() for event in case["events"]]
    output = [json.loads(msgspec.json.encode(event)) for event in simulate(raws)]
    rejected_lines = {event["source"]["line"] for event in output if event["type"] == "event.rejected"}
    accepted = [event for line, event in enumerate(case["events"], 1) if line not in rejected_lines]
    assert [fault for event in accepted + output for fault in schema_faults(event)] == []

    for event in output:
        if "time" in event:
            event["at"] = (parse_time(event["time"]) - START) / SECOND
    expectations = case["expect"]
    if not any(entry.get("type") == "event.rejected" for entry in expectations):
        expectations = [{"type": "event.rejected", "count": 0}, *expectations]
    print(*output, sep="\n")  # pytest shows it for a failed case
    for entry in expectations:
        pattern = {key: value for key, value in entry.items() if key != "count"}
        assert sum(matches(pattern, event) for event in output) == entry.get("count", 1), pattern
