"""One broker with every kind of listener, for the tests of security, quotas and networks."""

import shutil
import subprocess
from contextlib import ExitStack
from typing import NamedTuple

import pytest

from tests.support.brokers import add_listener, small_broker
from tests.support.relay import Relay

PASSWORD = "s3cret-of-the-test"
SESSION_MS = 2000  # on the listeners EXPIRING and OAUTH
SCOPE = "kafka"  # that a token needs


class Secured(NamedTuple):
    listeners: dict[str, str]
    relays: dict[str, Relay]


@pytest.fixture(scope="session")
def pki(tmp_path_factory):
    """Self-signed certificates. The broker trusts `client` and `successor`, whose keys have a password."""
    if not shutil.which("openssl"):
        pytest.skip("TLS NOT TESTED: openssl is not installed")
    folder = tmp_path_factory.mktemp("pki")
    locked = ["-passout", f"pass:{PASSWORD}"]
    for name, protection in (("broker", ["-nodes"]), ("client", locked), ("successor", locked)):
        command = f"openssl req -x509 -newkey rsa:2048 -days 2 -subj /CN={name} -keyout {name}.key -out {name}.pem"
        names = ["-addext", "subjectAltName=IP:127.0.0.1"]
        subprocess.run([*command.split(), *names, *protection], cwd=folder, check=True, capture_output=True)
    (folder / "keystore.pem").write_text((folder / "broker.key").read_text() + (folder / "broker.pem").read_text())
    (folder / "trusted.pem").write_text((folder / "client.pem").read_text() + (folder / "successor.pem").read_text())
    (folder / "password").write_text(PASSWORD + "\n")
    return folder


@pytest.fixture(scope="session")
def secured(kafka_installation, pki):
    scram = [f"--add-scram=SCRAM-SHA-{bits}=[name=root,password={PASSWORD}]" for bits in (256, 512)]
    broker = small_broker(kafka_installation, pki / "kafka", format_options=scram)
    protocols = {"TLS": "SSL", "SASL": "SASL_SSL", "EXPIRING": "SASL_PLAINTEXT", "OAUTH": "SASL_SSL"}
    listeners = {name: add_listener(broker, name, protocol) for name, protocol in protocols.items()}
    relayed = {"RELAYED": "PLAINTEXT", "MUTUAL": "SSL", "CLEAR": "SASL_PLAINTEXT"}
    relays = {name: Relay([broker], name, protocol) for name, protocol in relayed.items()}
    module = "org.apache.kafka.common.security"
    broker.properties |= {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": str(pki / "keystore.pem"),
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": str(pki / "trusted.pem"),
        "listener.name.mutual.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
        "listener.name.oauth.sasl.enabled.mechanisms": "OAUTHBEARER",
        # Kafka's own validator of unsigned tokens: it checks their expiry and their scope.
        "listener.name.oauth.oauthbearer.sasl.jaas.config": f"{module}.oauthbearer.OAuthBearerLoginModule required "
        f'unsecuredLoginStringClaim_sub="broker" unsecuredValidatorRequiredScope="{SCOPE}";',
        "listener.name.oauth.oauthbearer.connections.max.reauth.ms": str(SESSION_MS),
        "listener.name.expiring.scram-sha-256.connections.max.reauth.ms": str(SESSION_MS),
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS;User:root;User:rotated;User:throttled;User:CN=client",
        "quota.window.num": "3",  # a quota bites after two seconds' worth, instead of ten
        "num.network.threads": "1",  # for each listener
    }
    for name in ("sasl", "clear", "expiring"):
        users = " ".join(f'user_{user}="{PASSWORD}"' for user in ("root", "limited", "throttled"))
        logins = {"plain": f"{module}.plain.PlainLoginModule required {users};"}
        logins |= {f"scram-sha-{bits}": f"{module}.scram.ScramLoginModule required;" for bits in (256, 512)}
        broker.properties |= {f"listener.name.{name}.{kind}.sasl.jaas.config": login for kind, login in logins.items()}
    with ExitStack() as stack:
        for running in (*relays.values(), broker):
            stack.enter_context(running)
        listeners |= {name: relay.address for name, relay in relays.items()}
        yield Secured(listeners | {"OPEN": broker.address}, relays)
        broker.kill()


@pytest.fixture
def listeners(secured):
    return secured.listeners
