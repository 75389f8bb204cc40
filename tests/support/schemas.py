"""Checking events against the published files in schemas/."""

import json
from functools import cache
from pathlib import Path

from jsonschema import Draft202012Validator

SCHEMAS = Path(__file__).parents[2] / "schemas"


@cache
def _validator(event_type):
    return Draft202012Validator(json.loads((SCHEMAS / f"{event_type}.json").read_text(encoding="utf-8")))


def schema_faults(event):
    """What is wrong with an input or output event; nothing, if it is valid."""
    return [f"{error.json_path}: {error.message}" for error in _validator(event["type"]).iter_errors(event)]
