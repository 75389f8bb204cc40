"""The relay between the workers and the test's own brokers, which can also spoil a commit and see throttling."""

import asyncio
import struct
from collections import Counter, defaultdict, deque
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Literal

from tests.support.relay import Relay

FETCH, END_TXN = 1, 26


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


class CommitProxy(Relay):
    def __init__(self, brokers):
        super().__init__(brokers, "PROXIED")
        self.throttled_fetches = Counter()  # by client id
        self._traps = deque()
        self._doomed = defaultdict(dict)  # for each flow, from a correlation id to its trap
        self._fetches = {}  # each flow's latest correlation id of a fetch

    def spoil_next_commit(self, how, delay=0):
        """Return a future that says whether it worked: a broker may die, or refuse the commit, first."""
        self._traps.append(trap := Trap(how, delay))
        return trap.sprung

    async def pass_request(self, flow, frame):
        if int.from_bytes(frame[4:6]) == FETCH:
            self._fetches[flow] = frame[8:12]
        if self._traps and _is_commit(frame):
            trap = self._doomed[flow][frame[8:12]] = self._traps.popleft()
            if trap.how == "late":
                flow.to_client.close()
                await asyncio.sleep(trap.delay)
                flow.to_broker.write(frame)
                await asyncio.Future()  # the reply ends this connection
        flow.to_broker.write(frame)

    async def pass_reply(self, flow, frame):
        if self._fetches.get(flow) == frame[4:8] and int.from_bytes(frame[8:12]):  # it starts with the throttle time
            self.throttled_fetches[flow.client_id] += 1
        if (trap := self._doomed[flow].pop(frame[4:8], None)) is None:
            flow.to_client.write(frame)
            return
        committed = frame[12:14] == b"\0\0"
        trap.sprung.set_result(committed or trap.how == "late")
        if trap.how == "mute":
            await asyncio.Future()  # until the client gives up
        raise EOFError

    def ended(self, flow):
        self._fetches.pop(flow, None)
        for trap in self._doomed.pop(flow, {}).values():
            trap.sprung.set_result(False)


def _is_commit(frame):
    """Up to version 2, an EndTxn request ends with its `committed` flag."""
    key, version = struct.unpack_from(">hh", frame, 4)
    return key == END_TXN and version <= 2 and frame[-1] == 1
