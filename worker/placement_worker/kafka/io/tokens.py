"""Bearer tokens for OAUTHBEARER: from a file, from an OAuth token endpoint, or signed for Amazon MSK."""

import asyncio
import logging
import math
import re
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import NamedTuple, Protocol

from placement_worker.kafka.errors import SetupError, UnavailableError
from placement_worker.kafka.settings import Connection, read_secret

log = logging.getLogger("placement_worker.kafka.tokens")

_ENDPOINT_SECONDS = 5
_PAUSE_SECONDS = 1.0  # between two requests for a token, however many connections want one
_ASSUMED_LIFE_SECONDS = 60  # of a token whose endpoint doesn't say


class TokenSource(Protocol):
    async def token(self) -> str:
        """Raises SetupError if the settings are refused, and UnavailableError if trying again may help."""

    def refused(self, token: str) -> None:
        """A broker did not accept this token."""


class Issued(NamedTuple):
    token: str
    seconds: float  # that it has left


def token_source(connection: Connection) -> TokenSource | None:
    if not connection.uses_tokens:
        return None
    if connection.sasl_aws_region:
        return RenewedToken(partial(_sign_for_msk, connection.sasl_aws_region))
    if connection.sasl_oauth_token_file:
        return TokenFile(connection)
    return RenewedToken(partial(_ask_endpoint, connection))


class TokenFile:
    """A token that another program keeps fresh."""

    def __init__(self, connection: Connection) -> None:
        self._file = connection.sasl_oauth_token_file

    async def token(self) -> str:
        token = (read_secret(None, self._file) or "").strip()
        if not _is_token(token):
            raise SetupError(f"sasl_oauth_token_file {self._file} must hold one token and nothing else")
        return token

    def refused(self, token: str) -> None:
        """The file is read for every connection anyway."""


class RenewedToken:
    """One token for all connections. From half its life on, it is renewed while it stays in use."""

    def __init__(self, issue: Callable[[], Issued]) -> None:
        self._issue = issue
        self._token = ""
        self._renew_at = self._expires_at = self._ask_at = -math.inf
        self._renewal: Future[str] | None = None

    async def token(self) -> str:
        now = time.monotonic()
        if self._renewal is None or (self._renewal.done() and now >= max(self._renew_at, self._ask_at)):
            self._renewal = Future()
            self._renewal.set_running_or_notify_cancel()  # so that no waiter can cancel it for the others
            # The libraries block. A daemon thread doesn't hold up the process's exit, as an executor's would.
            threading.Thread(target=self._renew, args=[self._renewal], daemon=True).start()
        return self._token if now < self._expires_at else await asyncio.wrap_future(self._renewal)

    def refused(self, token: str) -> None:
        if token == self._token:
            self._renew_at = self._expires_at = -math.inf

    def _renew(self, renewal: Future[str]) -> None:
        asked = time.monotonic()
        try:
            token, seconds = self._issue()
        except Exception as error:
            if time.monotonic() < self._expires_at:  # otherwise the caller reports it
                log.warning("can't renew the token yet", extra={"cause": str(error)})
            self._ask_at = time.monotonic() + _PAUSE_SECONDS
            renewal.set_exception(error)
        else:
            self._token, self._renew_at, self._expires_at = token, asked + seconds / 2, asked + seconds * 0.8
            self._ask_at = asked + _PAUSE_SECONDS
            renewal.set_result(token)


def _is_token(text: object) -> bool:
    return isinstance(text, str) and re.fullmatch(r"[!-~]+", text) is not None


def _ask_endpoint(connection: Connection) -> Issued:
    """The client credentials grant."""
    from authlib.integrations.base_client import OAuthError  # slow to load, and few need it
    from authlib.integrations.requests_client import OAuth2Session

    url, client = connection.sasl_oauth_token_url, connection.sasl_oauth_client_id
    secret = read_secret(connection.sasl_oauth_client_secret, connection.sasl_oauth_client_secret_file)
    try:
        with OAuth2Session(client, secret, scope=connection.sasl_oauth_scope) as session:
            reply = session.fetch_token(url, grant_type="client_credentials", timeout=_ENDPOINT_SECONDS)
        token, seconds = reply.get("access_token"), float(reply.get("expires_in") or _ASSUMED_LIFE_SECONDS)
    except OAuthError as error:
        if error.error in ("temporarily_unavailable", "server_error", "slow_down", "too_many_requests"):
            raise UnavailableError(f"sasl_oauth_token_url {url} gave no token: {error.error}") from None
        raise SetupError(
            f"{url} refused client {client!r} ({error.error}): "
            "check sasl_oauth_client_id, the client secret and sasl_oauth_scope"
        ) from None
    except Exception as error:  # only its kind is shown: the text may quote the reply
        raise UnavailableError(f"sasl_oauth_token_url {url} gave no token: {type(error).__name__}") from None
    if not _is_token(token):
        raise UnavailableError(f"sasl_oauth_token_url {url} gave no token: its reply has no access_token")
    return Issued(str(token), seconds)


def _sign_for_msk(region: str) -> Issued:
    from aws_msk_iam_sasl_signer import MSKAuthTokenProvider

    try:
        token, expires_ms = MSKAuthTokenProvider.generate_auth_token(region)
    except AttributeError:  # how the signer fails when it finds no credentials
        raise SetupError("AWS_MSK_IAM found no AWS credentials: give this process a role, a profile or keys") from None
    except Exception as error:
        raise UnavailableError(f"can't get AWS credentials for AWS_MSK_IAM: {error}") from None
    return Issued(token, expires_ms / 1000 - time.time())
