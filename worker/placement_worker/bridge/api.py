"""Calls to the API server. The client library connects and signs in. Its models are too slow for a whole cluster."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from http import HTTPStatus
from pathlib import Path
from typing import Any

import aiohttp
import msgspec
import yaml
from kubernetes_asyncio import config
from kubernetes_asyncio.client import ApiClient, Configuration
from kubernetes_asyncio.config.kube_config import KUBE_CONFIG_DEFAULT_LOCATION

from placement_worker.kafka.errors import SetupError, describe

_SERVER_SECONDS = 10  # after this the server gives a call up, so one that got no answer can't land much later
_CALL_TIMEOUT = aiohttp.ClientTimeout(total=_SERVER_SECONDS + 5)
_LIST_TIMEOUT = aiohttp.ClientTimeout(total=90)
WATCH_SECONDS = 300
_WATCH_TIMEOUT = aiohttp.ClientTimeout(total=WATCH_SECONDS + 30, connect=15, sock_read=90)  # bookmarks come each minute
_NO_ANSWER = 0


class ApiError(Exception):
    """`status` is 0 if the server gave no answer."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Status(msgspec.Struct):
    code: int = 0
    message: str = ""


class Api:
    def __init__(self, client: ApiClient, kubeconfig: Path | None) -> None:
        self._client, self._kubeconfig = client, kubeconfig

    async def call(self, method: str, path: str, body: object = None) -> bytes:
        """A PATCH is a strategic merge. Raises ApiError."""
        async with self._open(method, path, {"timeout": f"{_SERVER_SECONDS}s"}, body, _CALL_TIMEOUT) as response:
            return await response.read()

    async def page(self, path: str, query: dict[str, str]) -> bytes:
        async with self._open("GET", path, query, None, _LIST_TIMEOUT) as response:
            return await response.read()

    @asynccontextmanager
    async def watch(self, path: str, query: dict[str, str]) -> AsyncIterator[AsyncIterator[bytes]]:
        query = query | {"watch": "true", "allowWatchBookmarks": "true", "timeoutSeconds": str(WATCH_SECONDS)}
        async with self._open("GET", path, query, None, _WATCH_TIMEOUT) as response:
            yield response.content.iter_any()

    @asynccontextmanager
    async def _open(
        self, method: str, path: str, query: dict[str, str], body: object, timeout: aiohttp.ClientTimeout
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        content_type = "application/strategic-merge-patch+json" if method == "PATCH" else "application/json"
        call_api: Any = self._client.call_api
        try:
            response: aiohttp.ClientResponse = await call_api(
                path,
                method,
                query_params=list(query.items()),
                header_params={"Accept": "application/json", "Content-Type": content_type},
                body=body,
                auth_settings=["BearerToken"],
                _preload_content=False,
                _request_timeout=timeout,
            )
            async with response:
                if response.status == HTTPStatus.UNAUTHORIZED:  # a token from an exec plugin has expired
                    with suppress(SetupError):
                        await _load(self._client.configuration, self._kubeconfig)
                if response.status >= HTTPStatus.MULTIPLE_CHOICES:
                    raise ApiError(response.status, _message(response, await response.read()))
                yield response
        except (aiohttp.ClientError, OSError) as error:
            raise ApiError(_NO_ANSWER, describe(error)) from None


@asynccontextmanager
async def connect(kubeconfig: Path | None) -> AsyncIterator[Api]:
    """Raises SetupError."""
    configuration = Configuration()
    await _load(configuration, kubeconfig)
    try:
        client = ApiClient(configuration)
    except OSError as error:
        raise SetupError(f"the certificates for Kubernetes can't be used: {error}") from None
    async with client:
        client.user_agent = "placement-worker"
        yield Api(client, kubeconfig)


async def _load(configuration: Configuration, kubeconfig: Path | None) -> None:
    usual = KUBE_CONFIG_DEFAULT_LOCATION  # or what KUBECONFIG says
    try:
        if kubeconfig or any(Path(each).expanduser().is_file() for each in usual.split(":")):
            await config.load_kube_config(str(kubeconfig or usual), None, configuration, persist_config=False)
        else:
            config.load_incluster_config(configuration)
    except (config.ConfigException, yaml.YAMLError, OSError, ValueError, TypeError, KeyError, AttributeError) as error:
        source = kubeconfig or f"{usual}, or a pod's service account"
        raise SetupError(f"can't read how to reach Kubernetes from {source}: {error}") from None


def _message(response: aiohttp.ClientResponse, body: bytes) -> str:
    with suppress(msgspec.DecodeError):
        return msgspec.json.decode(body, type=Status).message or f"{response.status} {response.reason}"
    return f"{response.status} {response.reason}"
