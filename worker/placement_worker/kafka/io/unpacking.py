"""Kafka's codecs as streams, so that memory doesn't grow with what a batch unpacks to."""

import gzip
import io
import sys
import zlib
from collections.abc import Iterator

import cramjam

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

CHUNK_BYTES = 256 << 10
MAX_SNAPPY_BLOCK_BYTES = 16 << 20  # a block can only be unpacked whole
_ZSTD_WINDOW_LOG = 23  # 8 MiB, which is enough for levels up to 19
_NONE, _GZIP, _SNAPPY, _LZ4, _ZSTD = range(5)
_AT_ONCE = {_GZIP: cramjam.gzip.decompress, _LZ4: cramjam.lz4.decompress, _ZSTD: cramjam.zstd.decompress}
_XERIAL_MAGIC, _XERIAL_HEADER_BYTES = b"\x82SNAPPY\x00", 16
_CODEC_ERRORS = (OSError, EOFError, RuntimeError, zlib.error, zstd.ZstdError, cramjam.DecompressionError)


class UnpackError(Exception):
    """The bytes are damaged, or unpacking them would take too much memory."""


def unpack_small(codec: int, packed: bytes, limit: int) -> bytes | None:
    """All of it, or None if that is more than `limit` bytes. Damage gives None or UnpackError."""
    if codec in _AT_ONCE:  # opening a stream would cost a tiny batch more than parsing it
        try:
            return bytes(_AT_ONCE[codec](packed, max_output_size=limit))
        except cramjam.DecompressionError:
            return None
    parts, size = [], 0
    for chunk in unpack(codec, packed):
        parts.append(chunk)
        if (size := size + len(chunk)) > limit:
            return None
    return b"".join(parts)


def unpack(codec: int, packed: bytes) -> Iterator[bytes]:
    """All of it, in chunks of at most `CHUNK_BYTES`."""
    try:
        if codec == _SNAPPY:
            yield from _snappy_chunks(memoryview(packed))
            return
        with _open(codec, io.BytesIO(packed)) as stream:
            while chunk := stream.read(CHUNK_BYTES):
                yield chunk
    except _CODEC_ERRORS as error:
        raise UnpackError(str(error)) from None


def _open(codec: int, packed: io.BytesIO) -> io.BufferedIOBase:
    if codec == _NONE:
        return packed
    if codec == _GZIP:
        return gzip.GzipFile(fileobj=packed)
    if codec == _LZ4:
        import lz4.frame  # most commands never need it

        stream: io.BufferedIOBase = lz4.frame.LZ4FrameFile(packed)
        return stream
    if codec == _ZSTD:
        return zstd.ZstdFile(packed, options={zstd.DecompressionParameter.window_log_max: _ZSTD_WINDOW_LOG})
    raise UnpackError(f"codec {codec} is unknown")


def _snappy_chunks(packed: memoryview) -> Iterator[bytes]:
    for block in _snappy_blocks(packed):
        if (size := cramjam.snappy.decompress_raw_len(block)) > MAX_SNAPPY_BLOCK_BYTES:
            raise UnpackError(f"a snappy block has {size:,} bytes, past the limit of {MAX_SNAPPY_BLOCK_BYTES:,}")
        plain = bytearray(size)
        cramjam.snappy.decompress_raw_into(block, plain)
        for start in range(0, size, CHUNK_BYTES):
            yield bytes(memoryview(plain)[start : start + CHUNK_BYTES])


def _snappy_blocks(packed: memoryview) -> Iterator[bytes]:
    """Java writes a header and then blocks with their lengths. librdkafka writes one bare block."""
    if packed[: len(_XERIAL_MAGIC)] != _XERIAL_MAGIC:
        yield bytes(packed)
        return
    position = _XERIAL_HEADER_BYTES
    while position < len(packed):
        if packed[position : position + len(_XERIAL_MAGIC)] == _XERIAL_MAGIC:  # streams may be joined
            position += _XERIAL_HEADER_BYTES
            continue
        start = position + 4
        position = start + int.from_bytes(packed[position:start])
        yield bytes(packed[start:position])
