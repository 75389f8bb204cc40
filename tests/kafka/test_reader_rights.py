"""The rights that the docs list for readers and for `reconcile`, on a broker that enforces them."""

import pytest
from confluent_kafka.admin import (
    AclBinding,
    AclBindingFilter,
    AclOperation,
    AclPermissionType,
    ResourcePatternType,
    ResourceType,
)
from typer.testing import CliRunner

from placement_worker.cli import app
from placement_worker.client import Client, Connection, DecisionsLostError
from tests.cli.test_reconcile import Commands, now
from tests.client.test_expiry import bookmark_after, expire
from tests.client.test_stream import read
from tests.kafka.bed import Bed, node, request
from tests.kafka.secured import PASSWORD
from tests.support.waiting import wait_until

pytestmark = pytest.mark.long


@pytest.fixture
def bed(listeners, prefix, start_worker):
    bed = Bed(listeners["OPEN"], prefix)
    start_worker("--partitions", 1, address=bed.address).wait_until_serving()
    bed.tasks(node(), request("a"), request("b"))
    bed.decisions(2)
    bed.limited = {"bootstrap_servers": listeners["CLEAR"], "security_protocol": "SASL_PLAINTEXT"}
    bed.limited |= {"sasl_username": "limited", "sasl_password": PASSWORD}
    return bed


def grant(bed, operation, *topics):
    for topic in topics:
        rule = ResourceType.TOPIC, topic, ResourcePatternType.LITERAL, "User:limited", "*"
        rule += operation, AclPermissionType.ALLOW
        for made in bed.admin.create_acls([AclBinding(*rule)]).values():
            made.result(60)
        wait_until(lambda rule=rule: bed.admin.describe_acls(AclBindingFilter(*rule)).result(60), "the right")


async def test_a_consumer_needs_only_the_decisions(bed):
    grant(bed, AclOperation.READ, bed.topics.decisions)
    async with Client(Connection(prefix=bed.prefix, **bed.limited)) as client:
        assert await read(client, "default", after_seq=1) == [("default", 2)]
        assert await read(client, "quiet", after_seq=0) == []
        caught_up = await bookmark_after(client, ("default", 2), "default")
        expire(bed.settings())
        assert await read(client, "default", bookmark=caught_up) == []
        with pytest.raises(DecisionsLostError, match=f"not allowed to use topic {bed.topics.state}"):
            await read(client, "default", after_seq=1)
        grant(bed, AclOperation.READ, bed.topics.state)
        assert await read(client, "default", after_seq=2) == []
        with pytest.raises(DecisionsLostError, match="decisions 2 to 2"):
            await read(client, "default", after_seq=1)


def test_the_state_topic_suffices_to_explain_a_later_attempt_in_a_queue(bed, monkeypatch):
    bed.tasks(request("again", attempt=1, queue="ml"))
    bed.decisions(3)
    grant(bed, AclOperation.READ, bed.topics.state)
    grant(bed, AclOperation.DESCRIBE_CONFIGS, bed.topics.state)
    for name, value in bed.limited.items():
        monkeypatch.setenv(f"PLACEMENT_{name.upper()}", value)
    result = CliRunner().invoke(app, ["explain", "again", "--prefix", bed.prefix])
    assert (result.exit_code, result.output) == (0, "again (attempt 1) is placed on n1.\nIt is in queue ml.\n")


def test_the_rights_of_reconcile_suffice(bed, monkeypatch):
    grant(bed, AclOperation.READ, *bed.topics)
    grant(bed, AclOperation.WRITE, bed.topics.nodes, bed.topics.tasks)
    grant(bed, AclOperation.DESCRIBE_CONFIGS, bed.topics.state)
    for name, value in bed.limited.items():
        monkeypatch.setenv(f"PLACEMENT_{name.upper()}", value)
    commands = Commands(bed.limited["bootstrap_servers"], bed.prefix, "default")
    assert commands.reconcile([request("a")], now(), "--yes") == [("release", "b", 0)]
    assert commands.held() == {"n1", "a"}
