import dataclasses
from pathlib import Path

import pytest
from typer.testing import CliRunner

from placement_worker.cli import app
from placement_worker.cli.connection import load_settings
from placement_worker.events.model import SECOND
from placement_worker.kafka.errors import SetupError
from placement_worker.kafka.settings import Connection, WorkerSettings

OAUTH = {"security_protocol": "sasl_ssl", "sasl_mechanism": "oauthbearer"}
SASL = {"security_protocol": "sasl_plaintext", "sasl_username": "ann"}


@pytest.fixture
def toml(tmp_path):
    def write(text):
        (tmp_path / "settings.toml").write_text(text)
        return str(tmp_path / "settings.toml")

    return write


def test_flags_beat_variables_which_beat_the_file(toml):
    config = toml(
        'prefix = "file"\npartitions = 2\nsession-timeout = 9\nbootstrap_servers = ["a:1", "[::1]:2"]\n'
        '[policy]\nstrategy = "binpack"\nmax_rounds = 2\ntimeout = "1m"\nweights = {gpu = 2}'
    )
    environment = {
        "PLACEMENT_CONFIG": config,
        "PLACEMENT_PREFIX": "variable",
        "PLACEMENT_PARTITIONS": "3",
        "PLACEMENT_SKIP_LOST_INPUT": "true",
        "PLACEMENT_POLICY_MAX_ROUNDS": "3",
        "PLACEMENT_POLICY_TIMEOUT": "2m",
    }
    settings = load_settings(WorkerSettings, {"prefix": "flag", "policy": ["timeout=3m"]}, environment)
    assert (settings.prefix, settings.partitions, settings.session_timeout) == ("flag", 3, 9)
    assert (settings.bootstrap_servers, settings.skip_lost_input) == ("a:1,[::1]:2", True)
    policy = settings.policy
    assert (policy.strategy, policy.max_rounds, policy.timeout) == ("binpack", 3, 180 * SECOND)
    assert policy.weights == (("gpu", 2.0),)


def test_queues_are_set_in_the_file_by_variables_and_by_flags(toml):
    config = toml(
        '[policy.queues]\n"ml/train" = { guarantee = { gpu = 64 }, weight = 3 }\n"*" = { limit = { gpu = 0 } }'
    )
    flags = {"config": config, "policy": ["reclaim-after=2m"]}
    policy = load_settings(WorkerSettings, flags, {"PLACEMENT_POLICY_RECLAIM": "guarantee"}).policy
    assert (policy.reclaim, policy.reclaim_after) == ("guarantee", 120 * SECOND)
    assert (policy.queues["ml/train"].weight, policy.queues["*"].limit) == (3, (("gpu", 0),))
    assert list(load_settings(WorkerSettings, flags | {"policy": ['queues={"a": {}}']}, {}).policy.queues) == ["a"]


def test_other_commands_share_the_workers_file(toml):
    connection = load_settings(Connection, {"config": toml('prefix = "p"\npartitions = 2')}, {})
    assert connection == Connection(prefix="p")


@pytest.mark.parametrize(
    ("flags", "environment", "file", "message"),
    [
        ({"partitions": "0"}, {}, "", "--partitions is '0': expected a whole number"),
        ({"bootstrap_servers": "kafka"}, {}, "", "--bootstrap-servers is 'kafka': expected HOST:PORT"),
        ({"prefix": "a b"}, {}, "", "--prefix is 'a b'"),
        ({}, {"PLACEMENT_SESSION_TIMEOUT": "soon"}, "", "PLACEMENT_SESSION_TIMEOUT is 'soon'"),
        ({}, {"PLACEMENT_BOOTSTRAP_SERVER": "a:1"}, "", "did you mean PLACEMENT_BOOTSTRAP_SERVERS"),
        ({}, {"PLACEMENT_POLICY_STRATEGY": "best"}, "", "PLACEMENT_POLICY_STRATEGY: "),
        ({}, {}, "partition = 3", "did you mean partitions"),
        ({}, {}, "max_rounds = 3", "belongs under [policy]"),
        ({}, {}, "prefix = [1]", "expected a single value"),
        ({}, {}, "prefix = ", "not valid TOML"),
        ({}, {}, "[policy]\nretry_interval = 0", "policy.retry_interval in"),
        ({"policy": ["cell=a"]}, {}, "", "--policy cell=a: expected one of the fields"),
        ({"tls_ca_file": "no-such.pem"}, {}, "", "--tls-ca-file is 'no-such.pem': expected a readable file"),
        ({"tls_ca_file": __file__}, {}, "", "security_protocol is PLAINTEXT"),
        ({"tls_ca_file": __file__, "security_protocol": "SSL"}, {}, "", "holds no PEM certificate"),
        (SASL, {}, "", "PLACEMENT_SASL_PASSWORD"),
        ({"client_id": "a b"}, {}, "", "--client-id is 'a b'"),
        ({"max_request_bytes": "1000"}, {}, "", "expected a whole number from 65536"),
        (OAUTH, {}, "", "needs either sasl_oauth_token_file alone, or sasl_oauth_token_url"),
        (OAUTH | {"sasl_oauth_token_file": __file__, "sasl_oauth_client_id": "a"}, {}, "", "needs either"),
        (OAUTH | {"sasl_oauth_token_url": "login.test/token"}, {}, "", "expected an https://"),
        (OAUTH | {"sasl_oauth_extensions": "pool"}, {}, "", "expected NAME=VALUE"),
        (OAUTH | {"sasl_username": "ann"}, {}, "", "sasl_username is set, but sasl_mechanism is OAUTHBEARER"),
        (OAUTH | {"security_protocol": "ssl"}, {}, "", "needs security_protocol SASL_SSL"),
        (SASL | {"sasl_oauth_scope": "a"}, {}, "", "it is for OAUTHBEARER"),
        (OAUTH | {"sasl_mechanism": "aws_msk_iam"}, {}, "", "needs sasl_aws_region"),
        ({}, {"PLACEMENT_SASL_PASSWORD": "x"}, "", "security_protocol is PLAINTEXT"),
    ],
)
def test_a_wrong_setting_is_named(toml, flags, environment, file, message):
    with pytest.raises(SetupError) as raised:
        load_settings(WorkerSettings, {"config": toml(file), **flags}, environment)
    assert message in str(raised.value)


def test_variables_that_kubernetes_adds_are_no_error():
    environment = {"PLACEMENT_PORT": "tcp://x", "PLACEMENT_WORKER_SERVICE_HOST": "x", "PLACEMENT_HTTP_PORT": "x"}
    assert load_settings(WorkerSettings, {}, environment) == WorkerSettings()


def test_a_secret_comes_from_a_variable_or_a_file_and_is_never_shown(tmp_path, toml):
    (tmp_path / "password").write_text("from-file\n")
    flags = {**SASL, "config": toml(f"sasl_password_file = '{tmp_path / 'password'}'")}
    assert load_settings(Connection, flags, {}).client_options()["sasl_plain_password"] == "from-file"
    connection = load_settings(Connection, flags, {"PLACEMENT_SASL_PASSWORD": "from-variable"})
    assert connection.client_options()["sasl_plain_password"] == "from-variable"
    assert "from-variable" not in repr(connection)


def test_the_command_stops_at_a_wrong_setting():
    result = CliRunner().invoke(app, ["run", "--skip-lost-input", "--log-level", "loud"])
    assert result.exit_code == 2
    assert "--log-level is 'loud': expected one of debug" in result.stderr


def test_every_setting_is_documented():
    page = (Path(__file__).parents[2] / "docs" / "configuration.md").read_text()
    names = [field.name for field in dataclasses.fields(WorkerSettings) if field.metadata]
    assert [name for name in (*names, "policy") if f"`{name}`" not in page] == []
