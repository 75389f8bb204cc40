"""A loopback relay between clients and the test's own brokers, with the faults of a network."""

import asyncio
import math
import threading
import time
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial

from placement_worker.devbroker import free_port
from tests.support.brokers import add_listener

_TLS_HANDSHAKE = 0x16


@dataclass(eq=False)
class Flow:
    """One client's connection, and the relay's own to the broker."""

    port: int
    to_client: asyncio.StreamWriter
    to_broker: asyncio.StreamWriter
    client_id: str | None = None  # unknown under TLS
    active_at: float = field(default_factory=time.monotonic)
    forgotten: bool = False

    def matches(self, who):
        return who in (None, self.client_id, self.port)

    def close(self):
        self.to_client.close()
        self.to_broker.close()


class Relay:
    """Gives each unstarted broker a listener that advertises the relay, so that clients of `address` stay on it.

    A fault's `who` is a client id, one of `ports`, or None for every connection.
    """

    def __init__(self, brokers, name="RELAYED", protocol="PLAINTEXT"):
        self.idle_seconds = math.inf  # a connection that is idle for longer is forgotten, and neither end is told
        self.largest_request = math.inf  # a larger one closes its connection
        self.forgotten = self.oversized = 0  # how often each has happened
        self.ports = {}
        for broker in brokers:
            behind, port = add_listener(broker, name, protocol), free_port()
            advertised = broker.properties["advertised.listeners"]
            broker.properties["advertised.listeners"] = advertised.replace(behind, f"127.0.0.1:{port}")
            self.ports[port] = int(behind.rpartition(":")[2])
        self.address = ",".join(f"127.0.0.1:{port}" for port in self.ports)
        self._flows = {}  # each with its task, which asyncio would collect once the connections have closed
        self._severed, self._silenced = [], []
        self._listening = Future()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve()), daemon=True)

    def __enter__(self):
        self._thread.start()
        self._loop, self._done = self._listening.result(30)
        return self

    def __exit__(self, *exception):
        self._loop.call_soon_threadsafe(self._done.set)
        self._thread.join()

    def connections(self, who=None):
        return sum(flow.matches(who) for flow in list(self._flows))

    def cut(self, who=None):
        """Close the connections that are open now, and return how many there were."""

        async def close():
            return len([flow.close() for flow in self._flows if flow.matches(who)])

        return asyncio.run_coroutine_threadsafe(close(), self._loop).result(30)

    @contextmanager
    def severed(self, who=None):
        """Cut, and close every new connection at its first request. Gives the number that were cut."""
        self._severed.append(who)
        try:
            yield self.cut(who)
        finally:
            self._severed.remove(who)

    @contextmanager
    def black_hole(self, who=None):
        """Nothing gets through. What was sent meanwhile arrives afterwards, as TCP would have it."""
        self._silenced.append(who)
        try:
            yield
        finally:
            self._silenced.remove(who)

    async def pass_request(self, flow, frame):
        flow.to_broker.write(frame)

    async def pass_reply(self, flow, frame):
        flow.to_client.write(frame)

    def ended(self, flow):
        """For a subclass that keeps something for each flow."""

    async def _serve(self):
        servers = [await asyncio.start_server(partial(self._relay, port), "127.0.0.1", port) for port in self.ports]
        done = asyncio.Event()
        self._listening.set_result((asyncio.get_running_loop(), done))
        await done.wait()
        for server in servers:
            server.close()

    async def _relay(self, port, from_client, to_client):
        try:
            from_broker, to_broker = await asyncio.open_connection("127.0.0.1", self.ports[port])
        except OSError:
            to_client.close()
            return
        flow = Flow(port, to_client, to_broker)
        self._flows[flow] = asyncio.current_task()
        pumps = [asyncio.create_task(self._requests(flow, from_client))]
        pumps.append(asyncio.create_task(self._replies(flow, from_broker)))
        with suppress(asyncio.CancelledError):
            await asyncio.wait(pumps, return_when=asyncio.FIRST_COMPLETED)
        for pump in pumps:
            pump.cancel()
        flow.close()
        self.ended(flow)
        outcomes = await asyncio.gather(*pumps, return_exceptions=True)
        del self._flows[flow]
        for outcome in outcomes:
            if not isinstance(outcome, OSError | EOFError | asyncio.CancelledError | None):
                raise outcome

    async def _requests(self, flow, stream):
        async for frame, readable in _frames(stream):
            if readable:
                flow.client_id = frame[14 : 14 + int.from_bytes(frame[12:14], signed=True)].decode()
            if readable and len(frame) > self.largest_request:
                self.oversized += 1
                return
            if any(map(flow.matches, self._severed)):
                return
            if await self._gets_through(flow):
                await self.pass_request(flow, frame)

    async def _replies(self, flow, stream):
        async for frame, _ in _frames(stream):
            if await self._gets_through(flow):
                await self.pass_reply(flow, frame)

    async def _gets_through(self, flow):
        if not flow.forgotten and time.monotonic() - flow.active_at > self.idle_seconds:
            flow.forgotten = True
            self.forgotten += 1
        while any(map(flow.matches, self._silenced)):
            await asyncio.sleep(0.05)
        flow.active_at = time.monotonic()
        return not flow.forgotten


async def _frames(stream):
    """Kafka's frames with their sizes, or under TLS the bytes as they come. Each says which it is."""
    start = await stream.readexactly(4)
    if start[0] == _TLS_HANDSHAKE:
        while start:
            yield start, False
            start = await stream.read(1 << 16)
    while start:
        yield start + await stream.readexactly(int.from_bytes(start)), True
        start = await stream.readexactly(4)
