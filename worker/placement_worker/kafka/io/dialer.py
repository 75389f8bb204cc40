"""Opens authenticated connections to brokers, each with the secrets as they are at that moment."""

import dataclasses
import math
import random
import ssl
import time
from collections.abc import Callable, Iterable
from functools import lru_cache
from pathlib import Path
from typing import Any

from aiokafka import errors
from aiokafka.abc import AbstractTokenProvider

from placement_worker.kafka.errors import SetupError, UnavailableError, describe
from placement_worker.kafka.io.aiokafka_compat import SessionConnection
from placement_worker.kafka.io.tokens import token_source
from placement_worker.kafka.settings import Connection

Address = tuple[str, int]

_IDLE_MS = 120_000  # well before the usual gateways forget a connection: Azure's do at 240 s
_REFUSALS = (errors.SaslAuthenticationFailed, errors.UnsupportedSaslMechanismError, errors.IllegalSaslStateError)


class _Bearer(AbstractTokenProvider):  # type: ignore[misc]
    def __init__(self, token: str, extensions: dict[str, str]) -> None:
        self._token, self._extensions = token, extensions

    async def token(self) -> str:
        return self._token

    def extensions(self) -> dict[str, str]:
        return self._extensions


class Dialer:
    """What all clients with the same settings share: the token, the TLS context, and who answered lately."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._tokens = token_source(connection)
        self._files = [Path(value) for name, value in vars(connection).items() if name.endswith("_file") and value]
        self._loaded: tuple[list[bytes], dict[str, Any]] | None = None
        self._answered_at: dict[Address, float] = {}

    def options(self) -> dict[str, Any]:
        """`Connection.client_options`, made again only when a file has changed: a TLS context is slow to make."""
        try:
            contents = [file.read_bytes() for file in self._files]
        except OSError as error:
            raise SetupError(f"can't read {error.filename}: {error.strerror}") from None
        if self._loaded is None or self._loaded[0] != contents:
            self._loaded = contents, self._connection.client_options()
        return dict(self._loaded[1])

    def answered(self, address: Address) -> None:
        self._answered_at[address] = time.monotonic()

    def failed(self, address: Address) -> None:
        self._answered_at[address] = -math.inf

    def best_first(self, addresses: Iterable[Address]) -> list[Address]:
        return sorted(addresses, key=lambda address: (-self._answered_at.get(address, 0), random.random()))

    async def dial(self, address: Address, timeout_ms: int, on_close: Callable[[Any, Any], None]) -> SessionConnection:
        """Raises SetupError if the settings are refused, and UnavailableError for anything else."""
        options = self.options()
        del options["bootstrap_servers"]
        token = ""
        if self._tokens:
            token = await self._tokens.token()
            options["sasl_oauth_token_provider"] = _Bearer(token, self._connection.oauth_extensions)
        opened = SessionConnection(
            *address, request_timeout_ms=timeout_ms, max_idle_ms=_IDLE_MS, on_close=on_close, **options
        )
        try:
            await opened.connect()
        except (errors.KafkaError, OSError, ValueError) as error:  # SCRAM raises ValueError at a wrong reply
            self.failed(address)
            if self._tokens and isinstance(error, _REFUSALS):
                self._tokens.refused(token)
            raise self.explain(address, error) from None
        return opened

    def explain(self, address: Address, error: Exception) -> Exception:
        connection, server = self._connection, f"{address[0]}:{address[1]}"
        if isinstance(error, _REFUSALS) and self._tokens:
            return SetupError(
                f"{server} refused the token for {connection.sasl_mechanism} ({describe(error)}): "
                "check sasl_mechanism, and that the token is current and meant for this cluster"
            )
        if isinstance(error, _REFUSALS):
            return SetupError(
                f"{server} refused user {connection.sasl_username!r} with {connection.sasl_mechanism}: "
                "check sasl_username, the password, sasl_mechanism and security_protocol"
            )
        if isinstance(error, ssl.SSLCertVerificationError):
            return SetupError(f"the certificate of {server} is not trusted ({error.verify_message}): check tls_ca_file")
        if isinstance(error, errors.KafkaError | ssl.SSLError | ConnectionResetError):
            return UnavailableError(
                f"{server} hung up: if that goes on, check that its listener speaks {connection.security_protocol} "
                "and whether it wants a client certificate (tls_cert_file)"
            )
        return UnavailableError(f"{server}: {describe(error)}")


def dialer_for(connection: Connection) -> Dialer:
    fields = dataclasses.fields(Connection)  # a subclass's own fields don't matter here
    return _shared(Connection(**{field.name: getattr(connection, field.name) for field in fields}))


_shared = lru_cache(maxsize=16)(Dialer)
