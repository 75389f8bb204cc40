"""The oracle is itself held to the written cases."""

import pytest

from tests.conformance.cases import CASES, matches
from tests.oracle.playback import START, play
from tests.oracle.reference import Oracle


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_the_oracle_decides_as_the_case_expects(case):
    log = play(Oracle(), case["events"], horizon=2 * 86400)
    decisions = [what | {"at": (now - START) / 1e6} for now, kind, what in log if kind == "decision"]
    for entry in case["expect"]:
        rules_out_words = "message" in entry and entry.get("count") == 0  # the oracle has no messages
        if entry.get("type", "event.rejected") != "event.rejected" and not rules_out_words:
            pattern = {key: value for key, value in entry.items() if key not in ("count", "message")}
            assert sum(matches(pattern, decision) for decision in decisions) == entry.get("count", 1), entry
