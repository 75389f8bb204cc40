"""A loopback relay between the bridge and the test's own API server, which can stop bindings and watches alone."""

import asyncio
import math
import re
import ssl
import threading
from concurrent.futures import Future
from contextlib import contextmanager, suppress

from tests.support.waiting import wait_until

_BINDING = re.compile(rb"POST \S+/pods/([^/]+)/binding")
_LENGTH = re.compile(rb"\r\ncontent-length: (\d+)", re.IGNORECASE)


class _Flow:
    def __init__(self, to_client, to_server):
        self.to_client, self.to_server = to_client, to_server
        self.answered = asyncio.Event()
        self.is_watch = self.is_muted = False


class Relay:
    """It ends TLS with the server's own certificate, so as to tell requests apart. It makes up no answer."""

    def __init__(self, server):
        self.sent = []  # the names of the pods whose bindings went on to the server
        self._server = server
        self._flows, self._stalled = {}, set()
        self._to_pass, self._to_mute = math.inf, 0
        self._at_the_server = 0
        self._cuts_watches = False
        self._listening = Future()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve()), daemon=True)

    def __enter__(self):
        self._thread.start()
        self._loop, self._done, self.port = self._listening.result(30)
        return self

    def __exit__(self, *exception):
        self._loop.call_soon_threadsafe(self._done.set)
        self._thread.join()

    def stall(self, after=0, unanswered=0):
        """So many bindings pass, and so many more land without an answer. The rest never reach the server.

        Those that were stalled before lose their connections.
        """

        def change():
            self._to_pass, self._to_mute = after, unanswered
            while self._stalled:
                self._stalled.pop().to_client.transport.abort()

        self._in_loop(change)

    def resume(self):
        self.stall(after=math.inf)

    def wait_stalled(self):
        """From then on no binding lands."""
        wait_until(
            lambda: self._in_loop(lambda: self._stalled and not (self._to_mute or self._at_the_server)),
            lambda: f"a binding after the first {len(self.sent)}",
            interval=0.02,
        )

    @contextmanager
    def without_watches(self):
        def cut():
            self._cuts_watches = True
            for flow in self._flows:
                if flow.is_watch:
                    flow.to_client.transport.abort()

        self._in_loop(cut)
        try:
            yield
        finally:
            self._cuts_watches = False

    def _in_loop(self, function):
        async def call():
            return function()

        return asyncio.run_coroutine_threadsafe(call(), self._loop).result(30)

    async def _serve(self):
        certificate = self._server.certificate
        self._as_client = ssl.create_default_context(cafile=certificate)
        as_server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        as_server.load_cert_chain(certificate, certificate.with_suffix(".key"))
        listener, done = await asyncio.start_server(self._relay, "127.0.0.1", 0, ssl=as_server), asyncio.Event()
        self._listening.set_result((asyncio.get_running_loop(), done, listener.sockets[0].getsockname()[1]))
        await done.wait()
        listener.close()

    async def _relay(self, from_client, to_client):
        with suppress(OSError, EOFError, asyncio.CancelledError):
            from_server, to_server = await asyncio.open_connection("127.0.0.1", self._server.port, ssl=self._as_client)
            flow = _Flow(to_client, to_server)
            self._flows[flow] = answers = asyncio.create_task(self._answers(flow, from_server))
            try:
                await self._requests(flow, from_client)
            finally:
                del self._flows[flow]
                answers.cancel()
                to_server.transport.abort()
        to_client.transport.abort()

    async def _requests(self, flow, stream):
        while True:
            request = await stream.readuntil(b"\r\n\r\n")
            flow.is_watch = b"watch=true" in request
            if length := _LENGTH.search(request):
                request += await stream.readexactly(int(length[1]))
            if flow.is_watch and self._cuts_watches:
                return
            if binding := _BINDING.match(request):
                await self._bind(flow, request, binding[1].decode())
            else:
                flow.to_server.write(request)

    async def _bind(self, flow, request, name):
        if self._to_pass:
            self._to_pass -= 1
        else:
            self._stalled.add(flow)
            if not self._to_mute:
                return
            self._to_mute -= 1
            flow.is_muted = True
        self.sent.append(name)
        self._at_the_server += 1
        flow.answered.clear()
        flow.to_server.write(request)
        await flow.answered.wait()  # even if the bridge has died meanwhile
        self._at_the_server -= 1

    async def _answers(self, flow, stream):
        with suppress(OSError):
            while data := await stream.read(1 << 16):
                flow.answered.set()
                if not (flow.is_muted or flow.to_client.is_closing()):
                    flow.to_client.write(data)
        flow.answered.set()
        flow.to_client.close()
