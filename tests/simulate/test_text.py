"""Bytes to text: compression, encodings and line ends."""

import bz2
import codecs
import gzip
import io
import lzma
import sys
import zipfile

import pytest
from xopen import xopen

from placement_worker.simulate.files import read_events
from placement_worker.simulate.text import FileError, read_text

TEXT = '{"zone": "Z\u00fcrich \U0001f3d4"}\n{"a": 1}\n'
DATA = TEXT.encode()
ENCODINGS = ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]


def zstd(data):
    packed = io.BytesIO()
    with xopen(packed, "wb", format="zst", threads=0) as file:
        file.write(data)
    return packed.getvalue()


PACKERS = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress, "zst": zstd}


@pytest.fixture
def save(tmp_path):
    def save(content, name="events"):
        (tmp_path / name).write_bytes(content)
        return tmp_path / name

    return save


@pytest.mark.parametrize("mark", ["", "\ufeff"], ids=["unmarked", "marked"])
@pytest.mark.parametrize("encoding", ENCODINGS)
def test_every_encoding_with_every_line_end(save, encoding, mark):
    for end in ("\n", "\r\n", "\r"):
        content = (mark + TEXT.replace("\n", end)).encode(encoding)
        assert read_text(save(content)) == DATA
        assert read_text(save(gzip.compress(content))) == DATA


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_marked_files_joined_with_cat(save, encoding):
    assert read_text(save(("\ufeff" + TEXT).encode(encoding) * 2)) == DATA * 2


@pytest.mark.parametrize(
    ("content", "text"),
    [
        (b"", b""),
        (codecs.BOM_UTF8, b""),
        (codecs.BOM_UTF16_LE, b""),
        (gzip.compress(b""), b""),
        (b"{}", b"{}"),
        (DATA + b"\x1a", DATA),
        (gzip.compress(DATA) * 2, DATA * 2),
        (gzip.compress(DATA) + bytes(512), DATA),
    ],
    ids=["empty", "utf-8 mark", "utf-16 mark", "empty gzip", "two bytes", "ctrl-z", "joined gzip", "padded gzip"],
)
def test_odd_but_sound_files(save, content, text):
    assert read_text(save(content)) == text


@pytest.mark.parametrize("mark", [b"", codecs.BOM_UTF8], ids=["unmarked", "marked"])
def test_bytes_that_are_not_utf8_are_kept_so_that_only_their_line_is_rejected(save, mark):
    content = b"Z\xfcrich\n" + DATA + b"\x00\xff\n"
    assert read_text(save(mark + content)) == content


@pytest.mark.parametrize("suffix", PACKERS)
def test_compression_is_told_by_content_and_not_by_name(save, suffix):
    assert read_text(save(PACKERS[suffix](DATA), "events.jsonl")) == DATA
    assert read_text(save(DATA, f"events.{suffix}")) == DATA


@pytest.mark.parametrize("suffix", PACKERS)
def test_standard_input_may_be_compressed(monkeypatch, suffix):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(PACKERS[suffix](TEXT.encode("utf-16")))))
    assert read_text("-") == DATA


@pytest.mark.parametrize("suffix", PACKERS)
def test_a_compressed_file_is_still_yaml_by_name(save, suffix):
    assert read_events(save(PACKERS[suffix](b"{a: b}"), f"events.yaml.{suffix}")).records == [b'{"a":"b"}']


@pytest.mark.parametrize("suffix", PACKERS)
def test_damaged_compression_is_named(save, suffix):
    packed = PACKERS[suffix](DATA * 20)
    for content in (packed[:-9], packed[:10] + b"\xff" * 40):
        with pytest.raises(FileError, match=r"events: damaged compressed data: \w"):
            read_text(save(content))


@pytest.mark.parametrize("encoding", ["utf-16", "utf-32"])
def test_damaged_text_is_named_with_its_line(save, encoding):
    with pytest.raises(FileError, match=f"events:2: damaged {encoding.upper()} text: truncated data"):
        read_text(save(TEXT.encode(encoding)[:-1]))


def test_a_zip_archive_is_named(tmp_path):
    with zipfile.ZipFile(tmp_path / "events", "w") as archive:
        archive.writestr("events.jsonl", DATA)
    with pytest.raises(FileError, match="events: this is a zip file; unpack it"):
        read_text(tmp_path / "events")


@pytest.mark.parametrize(("name", "cause"), [("missing", "No such file"), ("", "Is a directory")])
def test_a_file_that_cannot_be_opened_is_named(tmp_path, name, cause):
    with pytest.raises(FileError, match=f"{(tmp_path / name).name}: {cause}"):
        read_text(tmp_path / name)
