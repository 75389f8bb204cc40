"""Client quotas on a real broker. confluent-kafka has no call for them, and Kafka's own tool takes seconds."""

import socket
import struct

_ALTER_CLIENT_QUOTAS = 49


def set_quota(address, kind, name, **rates):
    """`kind` is "user" or "client-id". A rate such as `consumer_byte_rate` is removed by None."""
    request = struct.pack(">hhi", _ALTER_CLIENT_QUOTAS, 0, 1) + _text("tests")
    request += struct.pack(">ii", 1, 1) + _text(kind) + _text(name) + struct.pack(">i", len(rates))
    for key, rate in rates.items():
        request += _text(key) + struct.pack(">d?", rate or 0, rate is None)
    request += b"\0"  # not only to validate
    host, _, port = address.rpartition(":")
    with socket.create_connection((host, int(port)), timeout=60) as link, link.makefile("rb") as replies:
        link.sendall(struct.pack(">i", len(request)) + request)
        reply = replies.read(int.from_bytes(replies.read(4)))
    if reply[12:14] != b"\0\0":
        raise ConnectionError(f"the broker did not set the quota: {reply!r}")


def _text(text):
    return struct.pack(">h", len(text)) + text.encode()
