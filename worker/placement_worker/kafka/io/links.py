"""The connections of one aiokafka client, kept usable through quotas, expiring sessions and silent networks."""

import asyncio
import math
import time
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from aiokafka import AIOKafkaConsumer, errors
from aiokafka.client import ConnectionGroup
from aiokafka.conn import CloseReason, collect_hosts
from aiokafka.protocol.admin import ApiVersionRequest
from aiokafka.protocol.metadata import MetadataRequest

from placement_worker.kafka.errors import SetupError, UnavailableError, describe
from placement_worker.kafka.io import aiokafka_compat
from placement_worker.kafka.io.dialer import Address, dialer_for
from placement_worker.kafka.io.racing import first_success
from placement_worker.kafka.settings import Connection

_TRUSTED_SECONDS = 2.0  # after a longer silence, the network may have dropped the connection without a word
_SESSION_SHARE = 0.7  # of a SASL session's life; the rest is for requests on their way
_CLOSED = "the client is closed"

_Lane = tuple[int, Hashable]  # a broker, and one of the connections to it


@dataclass(eq=False)
class _Link:
    address: Address
    connection: aiokafka_compat.SessionConnection
    heard_at: float = field(default_factory=time.monotonic)
    requests: int = 0  # that somebody is waiting for
    retired: bool = False

    @property
    def alive(self) -> bool:
        connection = self.connection
        age = time.monotonic() - connection.session_began
        return bool(connection.connected()) and age < connection.session_seconds * _SESSION_SHARE

    @property
    def trusted(self) -> bool:
        return self.alive and (self.requests > 0 or time.monotonic() - self.heard_at < _TRUSTED_SECONDS)

    def retire(self) -> None:
        """Close it once its requests are answered."""
        self.retired = True
        if not self.requests:
            self.connection.close()


class Links:
    """Takes over the connections of an aiokafka client that has not started yet.

    A request is sent at most once. NodeNotReadyError means that it was not sent at all.
    """

    def __init__(self, client: Any, connection: Connection) -> None:
        self.throttled_until = -math.inf
        self.on_throttle: Callable[[float], None] | None = None
        self.problem: str | None = None  # why the latest attempt to connect failed, if it did
        self._client, self._dialer = client, dialer_for(connection)
        self._servers = [(host, port) for host, port, _ in collect_hosts(connection.bootstrap_servers)]
        self._links: dict[_Lane, _Link] = {}
        self._retired: list[_Link] = []
        self._renewals: dict[_Lane, asyncio.Task[_Link | str]] = {}
        self._muted_until: dict[_Lane, float] = {}
        self._closed = False
        self._timeout_ms = aiokafka_compat.request_timeout_ms(client)
        aiokafka_compat.replace_transport(client, self)

    @property
    def throttled_at(self) -> float:
        """The latest moment, by `time.monotonic`, at which a quota held this client back; -inf if none has."""
        return min(self.throttled_until, time.monotonic())

    async def bootstrap(self) -> None:
        """Raises SetupError if the cluster refuses the settings, and UnavailableError if it doesn't answer."""
        greetings = [partial(self._greet, address) for address in self._dialer.best_first(self._servers)]
        try:
            link, metadata = await first_success(greetings, lambda greeted: greeted[0].retire())
        except ExceptionGroup as failures:
            for error in failures.exceptions:
                if isinstance(error, SetupError):
                    raise error from None
            causes = dict.fromkeys(map(describe, failures.exceptions))
            raise UnavailableError(f"can't reach Kafka: {'; '.join(causes)}") from None
        self._client.cluster.update_metadata(metadata)
        brokers = self._brokers()
        if link.address in brokers and not self._closed:
            self._keep((brokers[link.address], ConnectionGroup.DEFAULT), link)
            return
        link.retire()
        if len(brokers) > 1:
            await self._ask_any(MetadataRequest([]))  # so that `any_broker` knows one that answers

    async def update_metadata(self, cluster: Any, topics: Iterable[str] | None) -> bool:
        metadata = await self._ask_any(MetadataRequest(list(topics) if topics else None))
        if metadata is None:
            cluster.failed_update(None)
        elif metadata.brokers:
            cluster.update_metadata(metadata)
            return True
        return False

    def any_broker(self) -> int | None:
        """The one that answered last."""
        return next(iter(self._brokers().values()), None)

    async def ready(self, broker: int, *, group: Hashable = ConnectionGroup.DEFAULT) -> bool:
        with suppress(errors.NodeNotReadyError):
            return bool(await self._link((broker, group)))
        return False

    async def send(self, broker: int, request: Any, *, group: Hashable = ConnectionGroup.DEFAULT) -> Any:
        lane = broker, group
        response = await self._exchange(await self._link(lane), request)
        if seconds := getattr(response, "throttle_time_ms", 0) / 1000:
            self._muted_until[lane] = until = time.monotonic() + seconds
            self.throttled_until = max(self.throttled_until, until)
            if self.on_throttle:
                self.on_throttle(seconds)
        return response

    async def close(self) -> None:
        self._closed = True
        closing = [link.connection.close() for link in (*self._links.values(), *self._retired)]
        for renewal in self._renewals.values():
            renewal.cancel()
        if pending := [*closing, *self._renewals.values()]:
            await asyncio.wait(pending, timeout=0.2)  # TLS waits for a goodbye, which a dead peer never says

    def _brokers(self) -> dict[Address, int]:
        known = {(broker.host, broker.port): broker.nodeId for broker in self._client.cluster.brokers()}
        return {address: known[address] for address in self._dialer.best_first(known)}

    async def _ask_any(self, request: Any) -> Any:
        """None if no broker answers."""
        if brokers := self._brokers().values():
            with suppress(ExceptionGroup):
                return await first_success(partial(self.send, broker, request) for broker in brokers)
        return None

    async def _greet(self, address: Address) -> tuple[_Link, Any]:
        link = await self._dial(address)
        try:
            metadata = await self._exchange(link, MetadataRequest([]))
            if not metadata.brokers:
                raise UnavailableError(f"{address[0]}:{address[1]} has no metadata yet")
        except BaseException as error:
            link.retire()
            if isinstance(error, errors.KafkaError):
                raise self._dialer.explain(address, error) from None
            raise
        return link, metadata

    async def _link(self, lane: _Lane) -> _Link:
        # A broker reads nothing from a connection that it throttles, so a request would only run out of time.
        if (seconds := self._muted_until.get(lane, 0) - time.monotonic()) > 0:
            await asyncio.sleep(seconds)
        if (link := self._links.get(lane)) and link.trusted:
            return link
        if self._closed:
            raise errors.NodeNotReadyError(_CLOSED)
        if (renewal := self._renewals.get(lane)) is None or renewal.done():
            renewal = self._renewals[lane] = asyncio.create_task(self._renew(lane))
        await asyncio.wait([renewal])  # it goes on for the others if this caller is cancelled
        outcome = _CLOSED if renewal.cancelled() else renewal.result()
        if isinstance(outcome, str):
            raise errors.NodeNotReadyError(outcome)
        return outcome

    async def _renew(self, lane: _Lane) -> _Link | str:
        """The old link if it still answers, else a new one, else the reason why there is none."""
        old = self._links.get(lane)
        attempts = [partial(self._probe, old)] if old and old.alive else []
        attempts.append(partial(self._dial_broker, lane[0]))
        try:
            link = await first_success(attempts, lambda surplus: None if surplus is old else surplus.retire())
        except ExceptionGroup as failures:
            self.problem = describe(failures.exceptions[-1])
            self._client.force_metadata_update()
            return self.problem
        self.problem = None
        self._keep(lane, link)
        return link

    def _keep(self, lane: _Lane, link: _Link) -> None:
        old, self._links[lane] = self._links.get(lane), link
        if old and old is not link:
            old.retire()
            self._retired = [other for other in (*self._retired, old) if other.requests]

    async def _probe(self, link: _Link) -> _Link:
        await link.connection.send(ApiVersionRequest())
        link.heard_at = time.monotonic()
        return link

    async def _dial_broker(self, broker: int) -> _Link:
        if (known := self._client.cluster.broker_metadata(broker)) is None:
            raise UnavailableError(f"the cluster lists no broker {broker}")
        return await self._dial((known.host, known.port))

    async def _dial(self, address: Address) -> _Link:
        return _Link(address, await self._dialer.dial(address, self._timeout_ms, self._on_close))

    async def _exchange(self, link: _Link, request: Any) -> Any:
        link.requests += 1
        try:
            response = await link.connection.send(request)
        except TimeoutError:
            self._dialer.failed(link.address)
            link.connection.close(CloseReason.CONNECTION_TIMEOUT)
            raise errors.RequestTimedOutError from None
        except errors.KafkaConnectionError:
            self._dialer.failed(link.address)
            raise
        finally:
            link.requests -= 1
            if link.retired:
                link.retire()
        link.heard_at = time.monotonic()
        self._dialer.answered(link.address)
        return response

    def _on_close(self, _connection: object, reason: object) -> None:
        if reason in (CloseReason.CONNECTION_BROKEN, CloseReason.CONNECTION_TIMEOUT):
            self._client.force_metadata_update()  # the broker may be gone, and its partitions elsewhere


def link_consumer(consumer: AIOKafkaConsumer, connection: Connection) -> Links:
    """Call it before the consumer starts."""
    return Links(aiokafka_compat.client_of(consumer), connection)
