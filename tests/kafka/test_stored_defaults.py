"""What release 0.1 and this one make of each other's additions to the state topic."""

import msgspec

from placement_worker.engine.state.stopping import Stop
from placement_worker.events.model import Policy, QueueSettings
from placement_worker.kafka.shell_records import marker_record, read_defaults


def test_a_marker_holds_the_defaults_that_differ_and_an_old_one_holds_none():
    given = {"strategy": "binpack", "timeout": 0, "queues": {"ml": QueueSettings(limit=(("gpu", 0),))}}
    assert read_defaults(marker_record(Policy(**given))[1]) == given
    assert marker_record(Policy())[1] == b"[1]"  # as release 0.1 writes it
    assert read_defaults(b"[1]") == read_defaults(b"damaged") == read_defaults(None) == {}


def test_a_stopping_tasks_job_is_passed_over_by_release_0_1_and_may_be_missing():
    class Released(msgspec.Struct, array_like=True):
        node: str
        time: int
        seq: int
        ports: tuple[int, ...]

    old, new = Released("n1", 5, 7, (80,)), Stop("n1", 5, 7, (80,), job="web", queue="shop")
    assert msgspec.json.decode(msgspec.json.encode(new), type=Released) == old
    assert msgspec.json.decode(msgspec.json.encode(old), type=Stop) == Stop("n1", 5, 7, (80,))
