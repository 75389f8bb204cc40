"""Opening text files as people save them: compressed or not, in any Unicode encoding, with any line ending."""

import codecs
import io
import json
import sys
import zipfile
from pathlib import Path

from xopen import xopen

STANDARD_INPUT = "-"


class FileError(Exception):
    """A file that can't be read at all. The message has the file, the line if there is one, and the cause."""

    def __init__(self, file: str, line: int | None, cause: str) -> None:
        super().__init__(f"{file}: {cause}" if line is None else f"{file}:{line}: {cause}")


def display_name(path: str | Path) -> str:
    """A path as valid text: the name of a file may be any bytes."""
    return str(path).encode(errors="replace").decode()


def read_text(path: str | Path) -> bytes:
    """The content with LF line ends and no byte-order mark. It is UTF-8 unless the file's bytes are wrong."""
    name = display_name(path)
    if str(path) == STANDARD_INPUT and sys.stdin is None:
        raise FileError(name, None, "standard input is closed")
    try:
        data = sys.stdin.buffer.read() if str(path) == STANDARD_INPUT else Path(path).read_bytes()
    except OSError as error:
        raise FileError(name, None, error.strerror or str(error)) from None
    data = _to_utf8(name, _decompress(name, data))
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if not data.isascii():  # joining files with `cat` leaves their marks at the start of lines
        data = data.removeprefix(codecs.BOM_UTF8).replace(b"\n" + codecs.BOM_UTF8, b"\n")
    return data.removesuffix(b"\x1a")  # DOS tools end a file with Ctrl-Z


def _decompress(name: str, data: bytes) -> bytes:
    if zipfile.is_zipfile(io.BytesIO(data)):
        raise FileError(name, None, "this is a zip file; unpack it, or use gzip")
    try:
        # Given a path, xopen would trust its suffix. With threads, it would start other programs.
        with xopen(io.BytesIO(data), "rb", threads=0) as file:
            return file.read()
    except Exception as error:  # the codecs' errors share no narrower base
        raise FileError(name, None, f"damaged compressed data: {error}") from None


def _to_utf8(name: str, data: bytes) -> bytes:
    encoding = json.detect_encoding(data)
    if encoding.startswith("utf-8"):  # not decoded, so that a bad byte spoils only its own line
        return data
    try:
        return data.decode(encoding).encode()
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, errors="replace").count("\n") + 1
        raise FileError(name, line, f"damaged {encoding.upper()} text: {error.reason}") from None
