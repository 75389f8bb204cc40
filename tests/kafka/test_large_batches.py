"""Batches that are small on the wire and huge when unpacked."""

import asyncio
import gzip
import io
import json
import re
import struct
import sys
import time
from itertools import chain, repeat
from pathlib import Path

import cramjam
import lz4.frame
import pytest
from aiokafka.protocol.produce import ProduceRequest
from aiokafka.record.util import calc_crc32c, encode_varint

from placement_worker.kafka.io.broker_client import Partition, connect
from tests.kafka.bed import TRACEPARENT, node, outline, request

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MIB = 1 << 20
CODECS = {"gzip": 1, "snappy": 2, "lz4": 3, "zstd": 4}


def varint(number):
    encoded = bytearray()
    encode_varint(number, encoded.append)
    return bytes(encoded)


def record(delta, value=b"", padding_mib=0, headers=b"\0"):
    """The parts of one record. Its value is padded with spaces."""
    value = json.dumps(value).encode() if isinstance(value, dict) else value
    size = len(value) + padding_mib * MIB
    head = b"\0\0" + varint(delta) + varint(-1) + varint(size)
    length = varint(len(head) + size + len(headers))
    return chain([length + head + value], repeat(b" " * MIB, padding_mib) if padding_mib else (), [headers])


def pack(codec, parts, **options):
    out = io.BytesIO()
    if codec == "snappy":
        out.write(b"\x82SNAPPY\x00" + struct.pack(">ii", 1, 1))
        for part in parts:
            block = bytes(cramjam.snappy.compress_raw(part))
            out.write(struct.pack(">i", len(block)) + block)
        return out.getvalue()
    writers = {
        "gzip": lambda: gzip.GzipFile(fileobj=out, mode="wb", compresslevel=1),
        "lz4": lambda: lz4.frame.LZ4FrameFile(out, "wb", block_linked=False),
        "zstd": lambda: zstd.ZstdFile(out, "wb", **options),
    }
    with writers[codec]() as writer:
        writer.writelines(parts)
    return out.getvalue()


def produce(bed, topic, codec, count, packed):
    now = int(time.time() * 1000)
    checked = struct.pack(">hiqqqhii", CODECS[codec], count - 1, now, now, -1, -1, -1, count) + packed
    batch = struct.pack(">qiibI", 0, len(checked) + 9, -1, 2, calc_crc32c(checked)) + checked

    async def send():
        async with connect(bed.settings()) as brokers:
            brokers.follow([topic])
            leader = await brokers.leader(Partition(topic, 0))
            response = await brokers.ask(ProduceRequest(None, -1, 9000, [(topic, [(0, batch)])]), leader)
            assert response.topics[0][1][0][1] == 0

    asyncio.run(send())


def peak_mib(worker):
    status = Path(f"/proc/{worker.process.pid}/status")
    if not status.exists():
        pytest.skip("peak memory is read from /proc")
    return int(re.search(r"VmHWM:\s+(\d+)", status.read_text())[1]) // 1024


@pytest.mark.parametrize(
    "codec", ["zstd", *(pytest.param(c, marks=pytest.mark.long) for c in ("gzip", "snappy", "lz4"))]
)
def test_a_batch_of_600_mib_is_answered_record_by_record(bed, start_worker, codec):
    bed.create()
    bed.configure(bed.topics.tasks, "max.message.bytes", 64 * MIB)  # snappy packs only twenty to one
    bed.nodes(node())
    parts = chain(record(0, request("before")), record(1, request("huge"), 600), record(2, request("after")))
    produce(bed, bed.topics.tasks, codec, 3, pack(codec, parts))
    bed.tasks(request("next"))
    worker = start_worker()
    [rejection] = bed.rejections(1)
    assigned = [task for kind, task in outline(bed.decisions(4)) if kind == "assigned"]
    assert peak_mib(worker) < 300
    assert assigned == ["before", "after", "next"]
    assert (rejection["code"], rejection["source"]["offset"]) == ("too_large", 1)
    assert "629,145," in rejection["message"]


@pytest.mark.long
def test_millions_of_records_or_of_headers_take_little_memory(bed, start_worker):
    bed.create()
    bed.configure(bed.topics.tasks, "max.message.bytes", 64 * MIB)
    bed.nodes(node())
    headers = varint(3_000_000) + b"\0\1" * 3_000_000
    crowded = chain.from_iterable(record(n, request(f"t{n}"), headers=headers) for n in range(2))
    produce(bed, bed.topics.tasks, "zstd", 2, pack("zstd", crowded))
    count = 4_000_000
    bodies = (b"\0\0%s\1\1\0" % varint(n) for n in range(count))
    empty = b"".join(bytes([2 * len(body)]) + body for body in bodies)
    produce(bed, bed.topics.tasks, "zstd", count, pack("zstd", [empty]))
    worker = start_worker()
    with bed.reader(bed.topics.rejected) as reader:
        rejections = reader.until(lambda events: len(events) > 10_000)
    assert peak_mib(worker) < 300
    assert [each["source"]["offset"] for each in rejections] == list(range(2, len(rejections) + 2))
    assert outline(bed.decisions(2)) == [("assigned", "t0"), ("assigned", "t1")]


def test_streamed_batches_of_every_codec_lose_nothing_across_restores(bed, local_worker):
    crashes = iter([False, True, False, True])

    def crash_twice(point):
        if point.name == "BUILT" and next(crashes, False):
            raise RuntimeError("a crash in the middle of a batch")

    bed.create()
    bed.nodes(node())
    traced = varint(1) + varint(11) + b"traceparent" + varint(len(TRACEPARENT)) + TRACEPARENT
    for codec in CODECS:
        events = [json.dumps(request(f"{codec}-{n}")).encode() + b" " * 100_000 for n in range(60)]
        parts = chain.from_iterable(record(n, event, headers=traced) for n, event in enumerate(events))
        produce(bed, bed.topics.tasks, codec, 60, pack(codec, parts))
    worker = local_worker(crash_hook=crash_twice)
    assert outline(bed.decisions(240)) == [("assigned", f"{codec}-{n}") for codec in CODECS for n in range(60)]
    assert len(worker.seen.drops) == 2
    with bed.reader(bed.topics.decisions) as reader:
        assert all(each.headers() == [("traceparent", TRACEPARENT)] for each in reader.to_end())


def test_a_batch_that_cannot_be_unpacked_in_bounds_is_rejected_and_passed(bed, local_worker):
    bed.create()
    bed.nodes(node())
    wide = {"options": {zstd.CompressionParameter.window_log: 27}}
    produce(bed, bed.topics.tasks, "zstd", 1, pack("zstd", record(0, request("small")), **wide))
    produce(bed, bed.topics.tasks, "zstd", 2, pack("zstd", chain(record(0, b"", 3), record(1, request("a"))), **wide))
    produce(bed, bed.topics.tasks, "snappy", 1, bytes(cramjam.snappy.compress_raw(b"".join(record(0, b"", 17)))))
    bed.tasks(request("next"))
    worker = local_worker()
    assert outline(bed.decisions(2)) == [("assigned", "small"), ("assigned", "next")]
    window, block = bed.rejections(2)
    assert (window["code"], block["code"]) == ("too_large", "too_large")
    assert "offsets 1 to 2 can't be unpacked" in window["message"]
    assert "offsets 3 to 3 can't be unpacked: a snappy block" in block["message"]
    assert worker.seen.drops == []
