"""TLS, SASL and rights, on a broker that demands them."""

import json

import pytest
from confluent_kafka.admin import AclBinding, AclOperation, AclPermissionType, ResourcePatternType, ResourceType

from tests.kafka.bed import Bed, node, outline, refusal, request
from tests.kafka.secured import PASSWORD
from tests.support.waiting import wait_until

SECRET = {"PLACEMENT_SASL_PASSWORD": PASSWORD}


@pytest.fixture
def bed(listeners, prefix):
    return Bed(listeners["OPEN"], prefix)


@pytest.fixture
def start(listeners, pki, start_worker):
    def start(listener, flags, env=None):
        words = [word.format(pki=pki) for word in flags.split()]
        return start_worker("--partitions", 1, "--log-level", "debug", *words, address=listeners[listener], env=env)

    return start


TRUST = "--tls-ca-file {pki}/broker.pem"
SASL_SSL = f"--security-protocol SASL_SSL {TRUST} --sasl-username root"
CLEAR = "--security-protocol SASL_PLAINTEXT --sasl-username"


@pytest.mark.parametrize(
    ("listener", "flags", "env"),
    [
        ("TLS", f"--security-protocol SSL {TRUST}", {}),
        (
            "MUTUAL",
            f"--security-protocol SSL {TRUST} --tls-cert-file {{pki}}/client.pem --tls-key-file {{pki}}/client.key",
            {"PLACEMENT_TLS_KEY_PASSWORD": PASSWORD},
        ),
        ("SASL", SASL_SSL, SECRET),
        ("SASL", f"{SASL_SSL} --sasl-mechanism SCRAM-SHA-512 --sasl-password-file {{pki}}/password", {}),
        ("CLEAR", f"{CLEAR} root --sasl-mechanism SCRAM-SHA-256", SECRET),
    ],
    ids=["tls", "mutual-tls", "plain", "scram-512", "scram-256"],
)
def test_it_places_over_a_secured_listener_and_logs_no_secret(bed, start, listener, flags, env):
    worker = start(listener, flags, env)
    worker.wait_for_log("took the partition")
    bed.nodes(node())
    bed.tasks(request("a"))
    assert outline(bed.decisions(1)) == [("assigned", "a")]
    assert worker.stop() == 0
    assert PASSWORD not in worker.log


@pytest.mark.parametrize(
    ("listener", "flags", "advice"),
    [("SASL", SASL_SSL, "refused user 'root'"), ("SASL", SASL_SSL.replace("broker.pem", "client.pem"), "tls_ca_file")],
    ids=["password", "authority"],
)
def test_wrong_credentials_end_the_worker_with_advice(start, listener, flags, advice):
    worker = start(listener, flags, {"PLACEMENT_SASL_PASSWORD": "wrong-" + PASSWORD})
    assert worker.process.wait(60) == 2
    assert advice in json.loads(worker.log.splitlines()[-1])["cause"]
    assert PASSWORD not in worker.log


def test_a_listener_that_hangs_up_gets_a_hint(start):
    for worker in [start("MUTUAL", f"--security-protocol SSL {TRUST}"), start("CLEAR", "")]:
        worker.wait_for_log("hung up: if that goes on, check that its listener speaks")


def test_each_missing_right_is_named_and_the_documented_ones_suffice(bed, listeners, local_worker):
    settings = bed.settings(
        bootstrap_servers=listeners["CLEAR"],
        security_protocol="SASL_PLAINTEXT",
        sasl_username="limited",
        sasl_password=PASSWORD,
    )

    def grant(kind, operation):
        binding = AclBinding(
            kind, bed.prefix, ResourcePatternType.PREFIXED, "User:limited", "*", operation, AclPermissionType.ALLOW
        )
        bed.admin.create_acls([binding])[binding].result(60)

    def refused(advice):
        wait_until(lambda: advice in refusal(settings), f"the advice {advice!r}")

    refused("grant this user Describe")
    grant(ResourceType.TOPIC, AclOperation.READ)
    for operation, name in (("CREATE", "Create"), ("DESCRIBE_CONFIGS", "DescribeConfigs"), ("WRITE", "Write")):
        refused(f"grant this user {name} on it")
        grant(ResourceType.TOPIC, AclOperation[operation])
    refused(f"consumer group {bed.prefix}: grant this user Read")
    grant(ResourceType.GROUP, AclOperation.READ)
    bed.nodes(node())
    bed.tasks(request("a"))
    local_worker(settings).wait_for_problem(0, f"transactional id {bed.prefix}.0: grant this user Write")
    grant(ResourceType.TRANSACTIONAL_ID, AclOperation.WRITE)
    assert outline(bed.decisions(1)) == [("assigned", "a")]
