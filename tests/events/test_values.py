"""Quantities, durations, times and versions."""

import random

import pytest

from placement_worker.events.cache import BoundedCache
from placement_worker.events.quantity import format_amounts, parse_amounts, parse_quantity
from placement_worker.events.times import format_duration, format_time, parse_duration, parse_time
from placement_worker.events.values import BadValue, Number
from placement_worker.events.versions import parse_requirement, satisfies
from tests.events.properties import check_quantity, check_times, check_version

NEW_YEAR = 1_767_225_600_000_000


@pytest.mark.parametrize(
    ("name", "value", "thousandths"),
    [
        ("cpu", 2, 2000),
        ("cpu", Number("0.1"), 100),
        ("cpu", Number("1.1"), 1100),
        ("cpu", Number("0.0001"), 1),
        ("cpu", Number("0.1" + "0" * 100 + "1"), 101),
        ("cpu", Number("1e-99999999999999999999999"), 1),
        ("cpu", Number("0e99999999999999999999999"), 0),
        ("cpu", Number("-0.0"), 0),
        ("cpu", "500m", 500),
        ("cpu", "1500u", 2),
        ("cpu", "1e3", 1_000_000),
        ("cpu", "1E3", 1_000_000),
        ("cpu", "+.5", 500),
        ("cpu", "0" * 5000 + "1", 1000),
        ("fds", "1k", 1_000_000),
        ("vram", "4GiB", 4 * 2**30 * 1000),
        ("memory", "1.5Gi", 3 * 2**29 * 1000),
        ("memory", "1 GB", 10**12),
        ("memory", "4gb", 4 * 10**12),
        ("memory", "512mi", 2**29 * 1000),
        ("memory", "512mb", 512 * 10**9),
        ("memory", "512M", 512 * 10**9),
        ("memory", "100B", 100_000),
        ("disk", "1Pi", 2**50 * 1000),
        ("disk", Number("1125899906842623.999"), 2**50 * 1000 - 1),
    ],
    ids=lambda value: str(value)[:30],
)
def test_quantities_are_exact_and_rounded_up(name, value, thousandths):
    assert dict(parse_amounts({name: value})).get(name, 0) == thousandths


@pytest.mark.parametrize(
    "value",
    [True, None, [], "", "m", "1,5", "4gb", "1e3Gi", "NaN", "inf", "1_000", "\u0663", "1\n", -1, "-1e-9", "0x1"],
)
def test_what_is_no_quantity(value):
    with pytest.raises(BadValue, match=r"^cpu: expected a quantity") as caught:
        parse_amounts({"cpu": value})
    assert caught.value.code == "invalid"


@pytest.mark.parametrize("value", [2**50 + 1, "1025Ti", "1E", "1e" + "9" * 5000, "9" * 5000], ids=range(5))
def test_quantities_past_the_limit(value):
    with pytest.raises(BadValue, match="1Pi") as caught:
        parse_amounts({"disk": value})
    assert caught.value.code == "too_large"


def test_a_signed_quantity_rounds_up_too():
    assert parse_quantity("-1.0005", signed=True) == -1000


def test_a_text_that_recurs_is_read_for_its_own_resource():
    for _ in range(2):
        assert parse_amounts({"cpu": "0.3334", "gpu": "0.3334", "fds": "0"}) == (("cpu", 334), ("gpu", 333))
        assert parse_amounts({"cpu": "500m"}) == (("cpu", 500),)
        with pytest.raises(BadValue, match="thousandths of a byte"):
            parse_amounts({"memory": "500m"})


@pytest.mark.parametrize("name", ["cpu", "memory", "gpu", "", "x" * 256, "x" * 257], ids=range(6))
@pytest.mark.parametrize("number", [-1, 0, 1, 2**50, 2**50 + 1])
def test_an_integer_is_read_as_its_text_is(name, number):
    def outcome(value):
        try:
            return parse_amounts({name: value})
        except BadValue as error:
            return error.code, str(error)

    assert outcome(number) == outcome(Number(str(number)))


def test_amounts_are_written_exactly():
    given = {"cpu": 0.1, "disk": "1125899906842623.999", "fds": 2048, "memory": "2Gi"}
    assert format_amounts(parse_amounts(given)) == given
    assert format_amounts(parse_amounts({"memory": "1G", "disk": "1.5Gi"})) == {"memory": 10**9, "disk": "1536Mi"}


@pytest.mark.parametrize(
    ("value", "micros", "text"),
    [
        (0, 0, "0s"),
        (30, 30_000_000, "30s"),
        (0.1 + 0.2, 300_000, "300ms"),
        ("10", 10_000_000, "10s"),
        ("1500ms", 1_500_000, "1.5s"),
        ("1.5h", 5_400_000_000, "1h30m"),
        ("1h 30m", 5_400_000_000, "1h30m"),
        ("365d", 31_536_000_000_000, "365d"),
        ("1ns", 1, "1us"),
    ],
)
def test_durations(value, micros, text):
    assert parse_duration(value) == micros
    assert format_duration(micros) == text


@pytest.mark.parametrize("value", [True, -1, "-1s", "", "s", "1h30", "1M", "soon", float("nan")])
def test_what_is_no_duration(value):
    with pytest.raises(BadValue, match="expected a duration"):
        parse_duration(value)


@pytest.mark.parametrize(
    ("text", "micros"),
    [
        ("2026-01-01T00:00:00Z", NEW_YEAR),
        ("2026-01-01t01:30:00.25+01:30", NEW_YEAR + 250_000),
        ("2025-12-31T23:59:60z", NEW_YEAR),
        ("2026-01-01T00:00:00.000000001Z", NEW_YEAR + 1),
    ],
)
def test_times(text, micros):
    assert parse_time(text) == micros


def test_times_are_written_in_utc_even_at_the_ends_of_the_calendar():
    assert format_time(NEW_YEAR + 5) == "2026-01-01T00:00:00.000005Z"
    assert format_time(parse_time("9999-12-31T23:59:59-12:00")) == "9999-12-31T23:59:59.999999Z"
    assert format_time(parse_time("0001-01-01T00:00:00+12:00")) == "0001-01-01T00:00:00.000000Z"


@pytest.mark.parametrize(
    "value", ["2026-01-01", "2026-01-01T00:00:00", "2026-02-30T00:00:00Z", "2026-01-01T00:00:00+24:00", 1767225600]
)
def test_what_is_no_time(value):
    with pytest.raises(BadValue, match="with an offset"):
        parse_time(value)


@pytest.mark.parametrize(
    ("requirement", "met", "unmet"),
    [
        (">= 1.2, < 2", ["1.2", "v1.10", "1.99.1"], ["1.1.9", "2.0", "one", "1.", ""]),
        ("5.15", ["5.15.0-91-generic", "05.15+x"], ["5.15.1"]),
        ("!=1", ["1.0.1"], ["1.0", "latest"]),
        ("~> 1.2", ["1.2", "1.9.9"], ["1.1", "2"]),
        ("~> 1.2.0", ["1.2", "1.2.7"], ["1.3"]),
        ("~> 1", ["1", "7"], ["0.9"]),
        ("> 9", ["1" + "0" * 5000], ["9.0"]),
    ],
)
def test_versions(requirement, met, unmet):
    terms = parse_requirement(requirement)
    assert [text for text in met + unmet if satisfies(text, terms)] == met


def test_random_text_is_read_or_refused():
    chance = random.Random(1)
    pieces = [*"0123456789.-+eE ,v", "m", "Gi", "B", "s", "h", ">=", "~>", "999999999999"]
    for _ in range(3000):
        raw = "".join(chance.choices(pieces, k=chance.randint(1, 6))).encode()
        for check in (check_quantity, check_times, check_version):
            check(raw)


def test_a_cache_is_bounded_in_entries_and_in_bytes():
    few, small = BoundedCache(max_entries=10), BoundedCache(max_bytes=100)
    for key in range(1000):
        assert few.keep(key, -key, 1) == small.keep(key, -key, 30) == few[key] == small[key]
        assert len(few) <= 10
        assert len(small) <= 3
