"""Secrets that rotate, tokens that run out and sessions that expire, on a real broker."""

import asyncio
import base64
import json
import os
import re
import shutil
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

import pytest
from aiokafka.protocol.metadata import MetadataRequest
from confluent_kafka.admin import ScramCredentialInfo, ScramMechanism, UserScramCredentialUpsertion
from tenacity import AsyncRetrying, stop_after_delay, wait_fixed

from placement_worker.client import Client
from placement_worker.kafka.errors import SetupError, UnavailableError
from placement_worker.kafka.io.broker_client import connect
from tests.kafka.bed import Bed, node, outline, request
from tests.kafka.secured import PASSWORD, SCOPE, SESSION_MS


@pytest.fixture
def bed(listeners, prefix):
    return Bed(listeners["OPEN"], prefix)


def unsigned_token(seconds, scope=SCOPE):
    parts = [{"alg": "none"}, {"sub": "root", "exp": time.time() + seconds, "scope": scope}]
    return "".join(base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") + "." for part in parts)


class TokenHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
        login = base64.b64decode(self.headers["Authorization"].removeprefix("Basic ")).decode()
        status, reply = 401, {"error": "invalid_client"}
        if self.server.failing:
            status, reply = 503, "down for maintenance"
        elif login == f"placement:{PASSWORD}" and form["grant_type"] == ["client_credentials"]:
            self.server.issued.append(token := unsigned_token(self.server.seconds, form["scope"][0]))
            status, reply = 200, {"access_token": token, "token_type": "Bearer", "expires_in": self.server.seconds}
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def endpoint(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), TokenHandler) as server:
        server.issued, server.seconds, server.failing = [], 3, False
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def oauth(listeners, pki):
    connection = {"bootstrap_servers": listeners["OAUTH"], "tls_ca_file": pki / "broker.pem"}
    return connection | {"security_protocol": "SASL_SSL", "sasl_mechanism": "OAUTHBEARER"}


@pytest.fixture
def client_credentials(oauth, endpoint):
    return oauth | {
        "sasl_oauth_token_url": f"http://127.0.0.1:{endpoint.server_port}/token",
        "sasl_oauth_client_id": "placement",
        "sasl_oauth_client_secret": PASSWORD,
        "sasl_oauth_scope": SCOPE,
    }


async def broker_count(settings):
    async with connect(settings) as brokers:
        return brokers.count


async def places_across(change, settings, local_worker):
    """A worker and a client that started before the change go on after it."""
    worker = local_worker(settings).wait_ready()
    async with Client(settings) as client:
        await client.send(node())
        await client.place(request("before"))
        await change(client)
        assert (await client.place(request("after"), timeout=30)).node == "n1"
    return worker


async def test_a_rotated_password_is_used_at_the_next_reconnect(bed, secured, tmp_path, local_worker):
    file = tmp_path / "password"
    login = {"security_protocol": "SASL_PLAINTEXT", "sasl_mechanism": "SCRAM-SHA-256", "sasl_username": "rotated"}
    login["bootstrap_servers"] = secured.listeners["CLEAR"]

    async def set_password(password):
        info = ScramCredentialInfo(ScramMechanism.SCRAM_SHA_256, 4096)
        change = UserScramCredentialUpsertion("rotated", info, password.encode())
        bed.admin.alter_user_scram_credentials([change])["rotated"].result(60)
        file.write_text(password)
        retrying = AsyncRetrying(wait=wait_fixed(0.05), stop=stop_after_delay(60), reraise=True)
        await retrying(broker_count, bed.settings(**login, sasl_password=password))

    async def rotate(_):
        await set_password("second")
        await cut_between_commits(secured.relays["CLEAR"])

    await set_password("first")
    await places_across(rotate, bed.settings(**login, sasl_password_file=file), local_worker)


async def cut_between_commits(relay):
    assert relay.cut() > 0
    await asyncio.sleep(0.3)  # a request that is on its way when the connection closes may fail


async def test_rotated_certificates_are_used_at_the_next_reconnect(bed, secured, pki, tmp_path):
    """The broker lets `successor` connect, but gives it no rights. So its refusal shows who is connecting."""

    def install(authority, identity):
        shutil.copy(pki / f"{authority}.pem", tmp_path / "ca.pem")
        (tmp_path / "own.pem").write_text((pki / f"{identity}.key").read_text() + (pki / f"{identity}.pem").read_text())

    await asyncio.to_thread(bed.create)
    install("broker", "client")
    files = {"tls_ca_file": tmp_path / "ca.pem", "tls_cert_file": tmp_path / "own.pem", "tls_key_password": PASSWORD}
    settings = bed.settings(bootstrap_servers=secured.listeners["MUTUAL"], security_protocol="SSL", **files)
    async with Client(settings) as client, connect(settings) as brokers:
        await client.send(node())
        install("broker", "successor")
        await cut_between_commits(secured.relays["MUTUAL"])
        with pytest.raises(SetupError, match="not allowed to send"):
            await client.send(node())
        install("client", "client")
        await cut_between_commits(secured.relays["MUTUAL"])
        with pytest.raises(UnavailableError, match=r"is not trusted .* check tls_ca_file"):
            await brokers.ask(MetadataRequest([]))


def busy_for(seconds):
    async def keep_placing(client):
        until = time.monotonic() + seconds
        while time.monotonic() < until:
            await client.place(request(f"t{time.monotonic_ns()}", cpu=0.001), timeout=30)

    return keep_placing


async def test_sessions_that_expire_cost_no_restore(bed, listeners, local_worker, caplog):
    login = {"security_protocol": "SASL_PLAINTEXT", "sasl_mechanism": "SCRAM-SHA-256", "sasl_username": "root"}
    settings = bed.settings(bootstrap_servers=listeners["EXPIRING"], sasl_password=PASSWORD, **login)

    async def outlive_a_session(client):
        with caplog.at_level("WARNING", "aiokafka"):  # it logs each request that a closed connection fails
            await busy_for(1.5 * SESSION_MS / 1000)(client)

    worker = await places_across(outlive_a_session, settings, local_worker)
    assert (worker.seen.restores, worker.seen.drops) == ([0], [])
    assert [message for message in caplog.messages if "KafkaConnectionError" in message] == []


async def test_tokens_from_an_endpoint_are_renewed_and_cost_no_restore(bed, client_credentials, endpoint, local_worker):
    began = time.monotonic()
    worker = await places_across(busy_for(endpoint.seconds + 0.5), bed.settings(**client_credentials), local_worker)
    assert (worker.seen.restores, worker.seen.drops) == ([0], [])
    assert 1 < len(endpoint.issued) <= 1 + time.monotonic() - began  # shared by all connections


async def test_a_token_stays_in_use_while_its_endpoint_is_down(bed, client_credentials, endpoint, monkeypatch):
    from placement_worker.kafka.io import tokens

    endpoint.seconds = 100
    source = tokens.token_source(bed.settings(**client_credentials))
    first, now = await source.token(), time.monotonic()
    endpoint.failing = True
    monkeypatch.setattr(tokens, "time", SimpleNamespace(monotonic=lambda: now + 60))
    assert await source.token() == first
    monkeypatch.setattr(tokens, "time", SimpleNamespace(monotonic=lambda: now + 100))
    with pytest.raises(UnavailableError, match=r"sasl_oauth_token_url .* gave no token"):
        await source.token()


async def test_a_refused_client_or_token_is_named(bed, client_credentials):
    with pytest.raises(SetupError, match=r"refused client 'placement' \(invalid_client\)"):
        await broker_count(bed.settings(**client_credentials | {"sasl_oauth_client_secret": "wrong"}))
    with pytest.raises(SetupError, match=r"refused the token for OAUTHBEARER .*insufficient_scope"):
        await broker_count(bed.settings(**client_credentials | {"sasl_oauth_scope": "other"}))


async def test_a_token_file_is_read_for_each_connection(bed, oauth, tmp_path):
    file = tmp_path / "token"
    settings = bed.settings(**oauth, sasl_oauth_token_file=file, sasl_oauth_extensions="logicalCluster=lkc-1, pool=p")
    for text, advice in ((unsigned_token(-60), "refused the token"), ("two words", "must hold one token")):
        file.write_text(text)
        with pytest.raises(SetupError, match=advice):
            await broker_count(settings)
    file.write_text(unsigned_token(60) + "\n")
    assert await broker_count(settings) == 1


def test_the_command_places_with_client_credentials_and_logs_no_secret(bed, client_credentials, endpoint, start_worker):
    variables = {f"PLACEMENT_{name.upper()}": str(value) for name, value in client_credentials.items()}
    address = client_credentials["bootstrap_servers"]
    worker = start_worker("--partitions", 1, "--log-level", "debug", address=address, env=variables)
    bed.nodes(node())
    bed.tasks(request("a"))
    assert outline(bed.decisions(1)) == [("assigned", "a")]
    assert worker.stop() == 0
    assert [secret for secret in (PASSWORD, *endpoint.issued) if secret in worker.log] == []


async def test_msk_iam_offers_the_broker_a_signed_token(bed, oauth, monkeypatch, tmp_path):
    """Only Amazon's brokers can accept one."""
    from placement_worker.kafka.io.tokens import token_source

    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    made_up = {"ACCESS_KEY_ID": "MADEUPKEY", "SECRET_ACCESS_KEY": "made-up", "EC2_METADATA_DISABLED": "true"}
    for name, value in (made_up | dict.fromkeys(["CONFIG_FILE", "SHARED_CREDENTIALS_FILE"], tmp_path / "none")).items():
        monkeypatch.setenv(f"AWS_{name}", str(value))
    settings = bed.settings(**oauth | {"sasl_mechanism": "AWS_MSK_IAM", "sasl_aws_region": "eu-west-1"})
    signed = parse_qs(urlsplit(base64.urlsafe_b64decode(await token_source(settings).token() + "==").decode()).query)
    assert signed["Action"] == ["kafka-cluster:Connect"]
    assert re.fullmatch(r"MADEUPKEY/\d+/eu-west-1/kafka-cluster/aws4_request", signed["X-Amz-Credential"][0])
    with pytest.raises(SetupError, match="refused the token for AWS_MSK_IAM"):
        await broker_count(settings)
