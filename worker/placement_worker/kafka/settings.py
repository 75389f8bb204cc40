"""Every setting of a connection and of a worker, with its help text and its check.

A field here is a flag, a `PLACEMENT_*` variable and a key of the TOML file at once: see `cli.connection`.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from placement_worker.events.model import SECOND, Policy
from placement_worker.events.times import parse_duration
from placement_worker.events.urls import base_url
from placement_worker.kafka.errors import SetupError

if TYPE_CHECKING:
    from ssl import SSLContext

__all__ = ["Connection", "ConnectionWithPolicy", "Topics", "WorkerSettings"]

T = TypeVar("T")


def setting(default: T, parse: Callable[[str], T], metavar: str | None, text: str, *, secret: bool = False) -> T:
    """`parse` raises ValueError with what it expects. No `metavar` makes a switch. A secret gets no flag."""
    metadata = {"parse": parse, "metavar": metavar, "help": text, "secret": secret}
    return field(default=default, repr=not secret, metadata=metadata)


def one_of(*choices: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        for choice in choices:
            if choice.lower() == text.lower():
                return choice
        raise ValueError(f"expected one of {', '.join(choices)}")

    return parse


def _count(most: int, least: int = 1) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not (re.fullmatch(r"[0-9]{1,9}", text) and least <= int(text) <= most):
            raise ValueError(f"expected a whole number from {least} to {most}")
        return int(text)

    return parse


def _switch(text: str) -> bool:
    return one_of("true", "false", "1", "0")(text) in ("true", "1")


def _address(text: str, lowest_port: int = 1) -> str:
    match = re.fullmatch(r"(?:[\w.-]+|\[[0-9a-fA-F:.]+\]):([0-9]{1,5})", text)
    if not (match and lowest_port <= int(match[1]) <= 65535):
        raise ValueError("expected HOST:PORT")
    return text


def _servers(text: str) -> str:
    return ",".join(_address(server.strip()) for server in text.split(","))


def _http(text: str) -> str:
    return {"off": "off", "false": "off", "auto": "auto"}.get(text.lower()) or _address(text, lowest_port=0)


def _advertise_url(text: str) -> str:
    return {"off": "off", "false": "off", "auto": "auto"}.get(text.lower()) or base_url(text)


def _prefix(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9._-]{1,200}", text):
        raise ValueError("expected up to 200 letters, digits, dots, dashes and underscores")
    return text


def _matching(pattern: str, expected: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(f"expected {expected}")
        return text

    return parse


_client_id = _matching(r"[!-~]{1,200}", "up to 200 ASCII characters, without spaces")
_token_url = _matching(r"https?://[^\s/@]+(/\S*)?", "an https:// or http:// URL, without a user or password")
_extensions = _matching(r"[A-Za-z]+=[!-+\--~]+(, ?[A-Za-z]+=[!-+\--~]+)*", "NAME=VALUE, separated by commas")
_region = _matching(r"[a-z]+(-[a-z0-9]+)+", "an AWS region, such as eu-west-1")
_MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", "AWS_MSK_IAM")


def _file(text: str) -> Path:
    path = Path(text).expanduser()
    try:
        path.open("rb").close()
    except OSError as error:
        raise ValueError(f"expected a readable file ({error.strerror})") from None
    return path


def _session_timeout(text: str) -> float:
    seconds = parse_duration(text) / SECOND
    if not 1 <= seconds <= 1800:
        raise ValueError("expected a duration from 1s to 30m")
    return seconds


class Topics(NamedTuple):
    """The names of one installation's topics."""

    nodes: str
    tasks: str
    decisions: str
    rejected: str
    state: str


@dataclass(frozen=True, kw_only=True)
class Connection:
    """How to reach one installation: a Kafka cluster and a topic prefix."""

    bootstrap_servers: str = setting("127.0.0.1:9092", _servers, "HOST:PORT", "Kafka brokers, separated by commas.")
    prefix: str = setting("placement", _prefix, "NAME", "Start of the topics' names, and the consumer group.")
    client_id: str = setting("placement-worker", _client_id, "NAME", "The name that brokers' quotas and logs go by.")
    max_request_bytes: int = setting(
        100 << 20, _count(100 << 20, least=64 << 10), "N", "The largest request that the brokers accept."
    )
    security_protocol: str = setting(
        "PLAINTEXT",
        one_of("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"),
        "NAME",
        "PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL.",
    )
    tls_ca_file: Path | None = setting(None, _file, "FILE", "Authorities to trust (PEM), instead of the system's.")
    tls_cert_file: Path | None = setting(None, _file, "FILE", "Client certificate (PEM), for mutual TLS.")
    tls_key_file: Path | None = setting(None, _file, "FILE", "Its private key, unless the same file holds it.")
    tls_key_password: str | None = setting(None, str, "TEXT", "The key's password.", secret=True)
    tls_key_password_file: Path | None = setting(None, _file, "FILE", "File with the key's password.")
    sasl_mechanism: str = setting("PLAIN", one_of(*_MECHANISMS), "NAME", f"One of {', '.join(_MECHANISMS)}.")
    sasl_username: str | None = setting(None, str, "NAME", "SASL user.")
    sasl_password: str | None = setting(None, str, "TEXT", "SASL password.", secret=True)
    sasl_password_file: Path | None = setting(None, _file, "FILE", "File with the SASL password.")
    sasl_oauth_token_url: str | None = setting(None, _token_url, "URL", "Token endpoint, for client credentials.")
    sasl_oauth_client_id: str | None = setting(None, str, "NAME", "The client's id at that endpoint.")
    sasl_oauth_client_secret: str | None = setting(None, str, "TEXT", "The client's secret.", secret=True)
    sasl_oauth_client_secret_file: Path | None = setting(None, _file, "FILE", "File with the client's secret.")
    sasl_oauth_scope: str | None = setting(None, str, "TEXT", "Scopes to ask for, separated by spaces.")
    sasl_oauth_token_file: Path | None = setting(None, _file, "FILE", "File with a token, instead of an endpoint.")
    sasl_oauth_extensions: str | None = setting(
        None, _extensions, "NAME=VALUE", "SASL extensions, with commas between."
    )
    sasl_aws_region: str | None = setting(None, _region, "REGION", "The cluster's region, for AWS_MSK_IAM.")

    def __post_init__(self) -> None:
        protocol = self.security_protocol
        password = self.sasl_password or self.sasl_password_file
        if not protocol.endswith("SSL") and (self.tls_ca_file or self.tls_cert_file or self.tls_key_file):
            raise SetupError(f"TLS files are set, but security_protocol is {protocol}: use SSL or SASL_SSL")
        if self.tls_key_file and not self.tls_cert_file:
            raise SetupError("tls_key_file needs tls_cert_file")
        self._check_token_settings()
        if protocol.startswith("SASL") and not self.uses_tokens and not (self.sasl_username and password):
            raise SetupError(f"{protocol} needs sasl_username, and PLACEMENT_SASL_PASSWORD or sasl_password_file")
        if not protocol.startswith("SASL") and (self.sasl_username or password):
            raise SetupError(f"a SASL user is set, but security_protocol is {protocol}: use SASL_SSL or SASL_PLAINTEXT")

    def _check_token_settings(self) -> None:
        mechanism = self.sasl_mechanism
        given = [name for name, value in vars(self).items() if name.startswith("sasl_") and value]
        given.remove("sasl_mechanism")
        for name in given:
            owner = {"oauth": "OAUTHBEARER", "aws": "AWS_MSK_IAM"}.get(name.split("_")[1])
            if owner != (mechanism if self.uses_tokens else None):
                raise SetupError(
                    f"{name} is set, but sasl_mechanism is {mechanism}: it is for {owner or 'PLAIN or SCRAM'}"
                )
        if self.uses_tokens and not self.security_protocol.startswith("SASL"):
            raise SetupError(f"{mechanism} needs security_protocol SASL_SSL, not {self.security_protocol}")
        if mechanism == "AWS_MSK_IAM":
            if not self.sasl_aws_region:
                raise SetupError("AWS_MSK_IAM needs sasl_aws_region")
            if not find_spec("aws_msk_iam_sasl_signer"):
                raise SetupError("AWS_MSK_IAM needs the msk extra: install placement-worker[msk]")
        elif mechanism == "OAUTHBEARER":
            secret = self.sasl_oauth_client_secret or self.sasl_oauth_client_secret_file
            credentials = [self.sasl_oauth_token_url, self.sasl_oauth_client_id, secret]
            if any(credentials) if self.sasl_oauth_token_file else not all(credentials):
                raise SetupError(
                    "OAUTHBEARER needs either sasl_oauth_token_file alone, or sasl_oauth_token_url with "
                    "sasl_oauth_client_id and PLACEMENT_SASL_OAUTH_CLIENT_SECRET or sasl_oauth_client_secret_file"
                )

    @property
    def uses_tokens(self) -> bool:
        return self.sasl_mechanism in ("OAUTHBEARER", "AWS_MSK_IAM")

    @property
    def oauth_extensions(self) -> dict[str, str]:
        return dict(re.findall(r"([A-Za-z]+)=([^,]+)", self.sasl_oauth_extensions or ""))

    @cached_property
    def topics(self) -> Topics:
        return Topics(*(f"{self.prefix}.{name}" for name in Topics._fields))

    def client_options(self) -> dict[str, Any]:
        """Arguments for any aiokafka client. Files are read anew. Tokens come from `io.links`, which a client needs."""
        return {
            "bootstrap_servers": self.bootstrap_servers.split(","),
            "client_id": self.client_id,
            "security_protocol": self.security_protocol,
            "ssl_context": self._tls_context() if self.security_protocol.endswith("SSL") else None,
            "sasl_mechanism": "OAUTHBEARER" if self.uses_tokens else self.sasl_mechanism,
            "sasl_plain_username": self.sasl_username,
            "sasl_plain_password": read_secret(self.sasl_password, self.sasl_password_file),
        }

    def _tls_context(self) -> "SSLContext":
        import ssl  # slow to load, and every command imports this module

        try:
            context = ssl.create_default_context(cafile=self.tls_ca_file)
        except OSError as error:
            raise SetupError(f"tls_ca_file {self.tls_ca_file} holds no PEM certificate: {error}") from None
        if self.tls_cert_file:
            # Without a password, even an empty one, OpenSSL would prompt for it.
            password = read_secret(self.tls_key_password, self.tls_key_password_file) or ""
            try:
                context.load_cert_chain(self.tls_cert_file, self.tls_key_file, password)
            except OSError as error:
                raise SetupError(
                    f"can't load tls_cert_file {self.tls_cert_file}: check that it is PEM, that tls_key_file is its "
                    f"key, and the key's password ({error})"
                ) from None
        return context


def read_secret(value: str | None, file: Path | None) -> str | None:
    if file is None:
        return value
    try:
        return file.read_text(encoding="utf-8-sig").rstrip("\r\n")
    except (OSError, UnicodeError) as error:
        raise SetupError(f"can't read a password from {file}: {type(error).__name__}") from None


@dataclass(frozen=True, kw_only=True)
class ConnectionWithPolicy(Connection):
    """`policy` is a worker's defaults. For a reader, the fields that were given outrank what the worker has stored."""

    policy: Policy = field(default_factory=Policy)
    policy_fields: tuple[str, ...] = field(default=(), compare=False)


@dataclass(frozen=True, kw_only=True)
class WorkerSettings(ConnectionWithPolicy):
    """What `placement-worker run` needs beyond a connection."""

    partitions: int | None = setting(
        None, _count(1024), "N", "Partitions of new topics: the most workers that can share the cells. Default: 8."
    )
    replication_factor: int | None = setting(
        None, _count(32), "N", "Replicas of new topics. Default: 3, or as many as there are brokers."
    )
    session_timeout: float = setting(
        6.0, _session_timeout, "DURATION", "How long a silent worker keeps its partitions."
    )
    standbys: int = setting(
        1, _count(8, least=0), "N", "How many other workers keep a copy of each partition's state, ready to take over."
    )
    skip_lost_input: bool = setting(
        False, _switch, None, "Go on from the oldest record left when unread input has been deleted."
    )
    skip_damaged_state: bool = setting(False, _switch, None, "Delete the state records that can't be read, and go on.")
    http: str = setting(
        "auto", _http, "HOST:PORT|off", "Where to serve probes, metrics and the page. auto: 127.0.0.1:8080 if free."
    )
    advertise_url: str = setting(
        "auto", _advertise_url, "URL|off", "Where other workers redirect to for this one's cells. auto: from --http."
    )
    log_level: str = setting(
        "info", one_of("debug", "info", "warning", "error"), "LEVEL", "debug, info, warning or error."
    )
