"""Reasons in words."""

import json

import pytest

from placement_worker.engine.scheduling.reasons import title
from placement_worker.wire.decode import decode

APP = [{"attribute": "app", "op": "==", "value": "db"}]


def request(**fields):
    return decode(json.dumps({"type": "task.request", "task": "t", "job": "j", **fields}).encode())


@pytest.mark.parametrize(
    ("code", "fields", "words"),
    [
        (
            "distinct:1",
            {"distinct": [{"by": "node"}, {"by": "rack", "limit": 2}]},
            "at most 2 of its job for each rack",
        ),
        ("neighbors:0", {"neighbors": [{"match": APP, "max": 0}]}, "needs no tasks with app == db on its node"),
        ("skew:0", {"skew": [{"by": "zone"}]}, "keeps its job within a skew of 1 by zone"),
        ("short of cpu, my_fpga", {}, "short of cpu, my_fpga"),
        ("gang_no_fit", {}, "its gang doesn't fit as a whole"),
    ],
)
def test_a_reason_names_the_rule(code, fields, words):
    assert title(code, request(**fields)) == words


def test_long_rules_that_differ_only_at_the_end_are_told_apart():
    def among(*racks):
        return title("constraint:0", request(constraints=[{"attribute": "rack", "op": "in", "value": racks}]))

    assert among(*"abcdef") == among(*"fedcba") != among(*"abcdeg")
