import json

import msgspec
import pytest

from placement_worker.simulate.files import read_events
from placement_worker.simulate.simulation import simulate
from tests.support.schemas import SCHEMAS, schema_faults

EXAMPLES = SCHEMAS.with_name("examples")
FILES = sorted(path for path in EXAMPLES.rglob("*") if path.suffix in (".jsonl", ".json", ".yaml"))


@pytest.mark.parametrize("path", FILES, ids=lambda path: str(path.relative_to(EXAMPLES)))
def test_an_example_and_its_output_match_the_schemas(path):
    records = read_events(path).records
    events = list(map(json.loads, [*records, *map(msgspec.json.encode, simulate(records))]))
    assert events
    assert [fault for event in events for fault in schema_faults(event)] == []
