import json

import pytest

from placement_worker.events.operators import describe, literals, predicate
from placement_worker.events.rejection import Rejection
from placement_worker.wire.decode import decode


def parsed(constraint):
    return decode(
        json.dumps({"type": "task.request", "task": "t", "constraints": [constraint]}).encode()
    ).spec.constraints[0]


def comparison(op, value=None, ignore_case=False):
    return parsed({"attribute": "disk", "op": op, "value": value, "ignore_case": ignore_case})


@pytest.mark.parametrize(
    ("op", "value", "ignore_case", "true_for", "false_for"),
    [
        ("exists", None, False, ["", "x"], [None]),
        ("not_exists", None, False, [None], ["", "x"]),
        ("==", "ssd", False, ["ssd"], ["SSD", "ssd ", None]),
        ("==", "Stra\u00dfe", True, ["STRASSE"], ["strase", None]),
        ("==", True, False, ["true"], ["True", "1"]),
        ("!=", 7, False, ["07", None], ["7"]),
        ("in", ["a", 1], False, ["a", "1"], ["A", None]),
        ("in", [], False, [], ["", None]),
        ("not_in", ["a"], True, ["b", None], ["A"]),
        ("matches", "a|ab.", False, ["a", "ab\u00e9"], ["xa", "a\n", "A", None]),
        ("not_matches", "[a-c]+", True, ["abd", "", None], ["ABC"]),
        ("matches", "(a+)+b", False, ["aab"], ["a" * 16_000]),
        ("<", 10, False, ["9", "-20", "9999m"], ["10", "1e99", "ten", "", None]),
        (">=", "16Gi", False, ["17179869184", "1Ti", "1e99"], ["16G", None]),
        (">", -0.5, False, ["0"], ["-0.5", "-1e99"]),
        ("<=", 0.0005, False, ["0.0005"], ["0.002"]),
        ("version", ">= 1.2", False, ["1.10"], ["1.1", "new", None]),
        ("contains_all", ["a", "b"], False, ["b , c,a"], ["a", "ab", None]),
        ("contains_any", ["a", "b"], True, ["c, B"], ["c", "", None]),
    ],
)
def test_operators(op, value, ignore_case, true_for, false_for):
    test = predicate(comparison(op, value, ignore_case))
    assert [text for text in true_for + false_for if test(text)] == true_for


def test_literals_are_given_only_for_exact_tests():
    assert literals(comparison("==", "a")) == (("a",), False)
    assert literals(comparison("not_in", ["b", "a", "b"])) == (("a", "b"), True)
    assert literals(comparison("==", "a", ignore_case=True)) is None
    assert literals(comparison("matches", "a")) is None


def test_descriptions_are_short_and_plain():
    assert describe(comparison("==", "ssd")) == "disk == ssd"
    assert describe(comparison(">=", "16Gi")) == "disk >= 16Gi"
    assert describe(comparison("in", list("abcdef"))) == "disk in [a, b, c, d, ...]"
    assert describe(comparison("==", "\x1b[2J")) == r'disk == "\u001b[2J"'
    label, field = {"attribute": "Node.Labels.zone", "op": "exists"}, {"attribute": "zone", "op": "not_exists"}
    assert describe(parsed({"any_of": [[label, field], [field]]})) == (
        "(labels.zone exists and zone not_exists or zone not_exists)"
    )


def test_a_bad_pattern_is_not_logged(capfd):
    with pytest.raises(Rejection, match="not an RE2 pattern"):
        comparison("matches", r"(a)\1")
    assert capfd.readouterr().err == ""
