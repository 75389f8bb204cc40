import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from placement_worker.wire.decode import decode
from placement_worker.wire.schemas import ALL_TYPES, documents
from placement_worker.wire.types import EVENT_TYPES
from tests.events.test_decode import FULL_EVENTS
from tests.support.schemas import SCHEMAS, schema_faults

ROOT = SCHEMAS.parent


def test_the_files_match_the_types():
    on_disk = {path.name: path.read_text(encoding="utf-8") for path in SCHEMAS.glob("*.json")}
    assert on_disk == documents(), "run `make schemas`"


@pytest.mark.parametrize("name", ALL_TYPES)
def test_each_is_a_json_schema(name):
    Draft202012Validator.check_schema(json.loads((SCHEMAS / f"{name}.json").read_text()))


def test_an_event_with_every_field_is_valid():
    assert [fault for event in FULL_EVENTS for fault in schema_faults(event)] == []


@pytest.mark.parametrize(
    "fields",
    [
        {"task": None},
        {"resorces": {}},
        {"resources": {"cpu": "lots"}},
        {"timeout": -1},
        {"constraints": [{"attribute": "a"}]},
        {"constraints": [{"any_of": [[]]}]},
        {"constraints": [{"any_of": [[{"attribute": "a", "op": "is"}]]}]},
    ],
    ids=str,
)
def test_mistakes_are_not_valid(fields):
    assert schema_faults({"type": "task.request", "task": "t"} | fields)


@pytest.fixture
def validate_asyncapi():
    modules = ROOT / ".local" / "asyncapi" / "node_modules"
    if not (shutil.which("node") and modules.is_dir()):
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("THE ASYNCAPI DOCUMENT WAS NOT CHECKED: install Node.js and npm, then run `make asyncapi-parser`")

    def validate(*paths):
        command = ["node", Path(__file__).with_name("validate_asyncapi.cjs"), *paths]
        environment = os.environ | {"NODE_PATH": str(modules)}
        return json.loads(subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout)

    return validate


def test_the_official_parser_accepts_the_asyncapi_document(validate_asyncapi, tmp_path):
    broken = tmp_path / "broken.json"
    broken.write_text((SCHEMAS / "asyncapi.json").read_text().replace('"action": "send"', '"action": "shout"'))
    faults, faults_of_broken = validate_asyncapi(SCHEMAS / "asyncapi.json", broken)
    assert faults == []
    assert faults_of_broken


def test_the_examples_in_the_manual_are_valid():
    blocks = re.findall(r"```json\n(\{\"type\".*?)```", (ROOT / "docs" / "events.md").read_text(), re.DOTALL)
    events = {event["type"]: event for event in map(json.loads, blocks)}
    assert [fault for event in events.values() for fault in schema_faults(event)] == []
    assert {decode(json.dumps(events[name]).encode()).cell for name in EVENT_TYPES} == {"default"}
