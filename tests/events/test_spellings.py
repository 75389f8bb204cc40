"""Values as people type them, and the limits on labels, patterns and skew."""

import pytest

from placement_worker.events import limits
from placement_worker.events.rejection import Rejection
from tests.events.test_decode import event, request

APP = {"attribute": "app", "op": "==", "value": "db"}
COSTLY = {"attribute": "app", "op": "matches", "value": r"\pL{30}"}


@pytest.mark.parametrize(
    ("typed", "plain"),
    [
        ({"strategy": "BINPACK"}, {"strategy": "binpack"}),
        ({"constraints": [APP | {"op": "="}]}, {"constraints": [APP]}),
        ({"neighbors": [{"match": [APP | {"op": "="}]}]}, {"neighbors": [{"match": [APP]}]}),
        ({"skew": [{"by": "a", "honor": ["Taint", "STATE", "constraint"]}]}, {"skew": [{"by": "a"}]}),
        ({"timeout": "PT1M30.5S"}, {"timeout": 90.5}),
        ({"timeout": "p1dt2h"}, {"timeout": "26h"}),
        ({"timeout": "PT0S"}, {"timeout": 0}),
        ({"deadline": "2026-01-01T05:30:00+0530"}, {"deadline": "2026-01-01T00:00:00Z"}),
        ({"deadline": "2025-12-31T22:00:00-02"}, {"deadline": "2026-01-01T00:00:00Z"}),
        ({"resources": {"memory": "1181116006400m"}}, {"resources": {"memory": 1181116007}}),
        ({"resources": {"disk": "1048576000m"}}, {"resources": {"disk": "1Mi"}}),
        ({"resources": {"gpu": 2 / 3}}, {"resources": {"gpu": "666m"}}),
        ({"resources": {"gpu": "+0.9999"}}, {"resources": {"gpu": "999m"}}),
        ({"resources": {"gpu": 1e-9}}, {"resources": {"gpu": "1m"}}),
        ({"resources": {"gpu": "1.0000"}}, {"resources": {"gpu": 1}}),
        ({"resources": {"cpu": 1 / 3}}, {"resources": {"cpu": "334m"}}),
    ],
)
def test_a_typed_value_means_the_same_as_the_plain_one(typed, plain):
    assert request(job="j", **typed) == request(job="j", **plain)


@pytest.mark.parametrize(
    ("fields", "code", "start"),
    [
        *[({"timeout": text}, "invalid", "timeout:") for text in ("P", "PT", "P1M", "P1Y", "P1W", "P1DT", "PT1S1M")],
        ({"resources": {"memory": "1048575999m"}}, "invalid", "resources.memory:"),
        ({"strategy": "binpac\N{KELVIN SIGN}"}, "invalid", "strategy:"),
        ({"tolerations": [{"matches": "("}]}, "invalid", "tolerations[0].matches:"),
        ({"tolerations": ["a", {"matches": 1}]}, "invalid", "tolerations[1].matches:"),
        ({"neighbors": [{"match": [APP, {"op": "in"}]}]}, "invalid", "neighbors[0].match[1].attribute:"),
        ({"skew": [{"by": "a", "honor": ["ports"]}]}, "invalid", "skew[0].honor[0]:"),
        ({"skew": [{"by": "a", "honor": ["constraint:0"]}]}, "invalid", "skew[0].honor:"),
        ({"skew": [{"by": "a", "max": 0}]}, "invalid", "skew[0].max:"),
        ({"spread": [{"by": "a", "shares": {}}]}, "invalid", "spread[0].shares:"),
        ({"spread": [{"by": "a", "shares": {"x": "half"}}]}, "invalid", "spread[0].shares.x:"),
        ({"labels": dict.fromkeys(range(limits.MAX_LABELS + 1), "")}, "too_large", "labels:"),
        ({"skew": [{"by": "a"}] * (limits.MAX_SKEW + 1)}, "too_large", "skew:"),
        ({"tolerations": [{"matches": "a"}] * (limits.MAX_TOLERATION_PATTERNS + 1)}, "too_large", "tolerations:"),
        (
            {"neighbors": [{"match": [APP] * 100}], "skew": [{"by": "a", "match": [APP] * 29}]},
            "too_large",
            "neighbors:",
        ),
        ({"neighbors": [{"match": [COSTLY]}] * 100}, "too_large", "neighbors["),
        ({"spread": [{"by": "a", "shares": dict.fromkeys(range(257), 1)}]}, "too_large", "spread[0].shares:"),
    ],
)
def test_a_wrong_value_is_refused_by_the_name_of_its_field(fields, code, start):
    with pytest.raises(Rejection) as caught:
        request(job="j", **fields)
    assert (caught.value.code, caught.value.message[: len(start)]) == (code, start)


def test_an_attribute_in_a_match_is_a_label_key_as_it_stands():
    [entry] = request(neighbors=[{"match": [APP | {"attribute": "labels.zone"}]}]).spec.args("neighbors")
    assert entry.match[0].attribute == "labels.zone"


def test_a_wrong_update_is_owed_no_failure():
    with pytest.raises(Rejection) as caught:
        event(type="task.update", task="t", resources={"gpu": 1.5})
    assert (caught.value.task, caught.value.is_request) == ("t", False)


def test_max_disrupted_needs_a_job_in_a_request_but_not_in_an_adoption():
    with pytest.raises(Rejection, match="max_disrupted: counts the tasks of a job"):
        request(max_disrupted=1)
    assert event(type="task.adopt", task="t", node="n", max_disrupted=1).spec.max_disrupted == 1
