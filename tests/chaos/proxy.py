"""A loopback proxy between the workers and the test's own brokers, which can spoil a commit."""

import asyncio
import struct
import threading
from collections import deque
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

from placement_worker.devbroker import free_port
from tests.support.brokers import add_listener

END_TXN = 26


@dataclass
class Trap:
    """What to do to the next commit. `sprung` is set once it has been done.

    cut: the broker commits, and the connection closes in place of its reply.
    mute: the broker commits, and the connection stays open and silent.
    late: the connection closes, and the broker gets the request only after `delay`, when it has been retried.
    """

    how: Literal["cut", "mute", "late"]
    delay: float = 0
    sprung: Future = field(default_factory=Future)


class CommitProxy:
    """Gives each unstarted broker a listener that advertises the proxy, so that clients of `address` stay on it."""

    def __init__(self, brokers):
        self._routes = {}
        for broker in brokers:
            behind, port = add_listener(broker, "PROXIED", "PLAINTEXT"), free_port()
            advertised = broker.properties["advertised.listeners"]
            broker.properties["advertised.listeners"] = advertised.replace(behind, f"127.0.0.1:{port}")
            self._routes[port] = int(behind.rpartition(":")[2])
        self.address = ",".join(f"127.0.0.1:{port}" for port in self._routes)
        self._traps = deque()
        self._relays = set()  # asyncio would collect one whose connections have closed
        self._listening = Future()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve()), daemon=True)

    def __enter__(self):
        self._thread.start()
        self._shut_down = self._listening.result(30)
        return self

    def __exit__(self, *exception):
        self._shut_down()
        self._thread.join()

    def spoil_next_commit(self, how, delay=0):
        """Return a future that says whether it worked: a broker may die, or refuse the commit, first."""
        self._traps.append(trap := Trap(how, delay))
        return trap.sprung

    async def _serve(self):
        servers = [
            await asyncio.start_server(partial(self._relay, behind), "127.0.0.1", port)
            for port, behind in self._routes.items()
        ]
        done = asyncio.Event()
        self._listening.set_result(partial(asyncio.get_running_loop().call_soon_threadsafe, done.set))
        await done.wait()
        for server in servers:
            server.close()

    async def _relay(self, port, from_client, to_client):
        self._relays.add(relay := asyncio.current_task())
        relay.add_done_callback(self._relays.discard)
        try:
            from_broker, to_broker = await asyncio.open_connection("127.0.0.1", port)
        except OSError:
            to_client.close()
            return
        doomed = {}  # correlation id to its trap

        async def requests():
            while True:
                frame = await _read_frame(from_client)
                if self._traps and _is_commit(frame):
                    trap = self._traps.popleft()
                    doomed[frame[8:12]] = trap
                    if trap.how == "late":
                        to_client.close()
                        await asyncio.sleep(trap.delay)
                        to_broker.write(frame)
                        await asyncio.Future()  # the reply ends this connection
                to_broker.write(frame)

        async def replies():
            while (frame := await _read_frame(from_broker))[4:8] not in doomed:
                to_client.write(frame)
            trap = doomed.pop(frame[4:8])
            committed = frame[12:14] == b"\0\0"
            trap.sprung.set_result(committed or trap.how == "late")
            if trap.how == "mute":
                await asyncio.Future()  # until the client gives up

        pumps = [asyncio.create_task(requests()), asyncio.create_task(replies())]
        with suppress(asyncio.CancelledError):
            await asyncio.wait(pumps, return_when=asyncio.FIRST_COMPLETED)
        for pump in pumps:
            pump.cancel()
        to_client.close()
        to_broker.close()
        for trap in doomed.values():
            trap.sprung.set_result(False)
        for outcome in await asyncio.gather(*pumps, return_exceptions=True):
            if not isinstance(outcome, OSError | EOFError | asyncio.CancelledError | None):
                raise outcome


async def _read_frame(stream):
    size = await stream.readexactly(4)
    return size + await stream.readexactly(int.from_bytes(size))


def _is_commit(frame):
    """Up to version 2, an EndTxn request ends with its `committed` flag."""
    key, version = struct.unpack_from(">hh", frame, 4)
    return key == END_TXN and version <= 2 and frame[-1] == 1
