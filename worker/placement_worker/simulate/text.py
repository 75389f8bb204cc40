"""Opening text files as people save them: gzipped or not, in any Unicode encoding, with any line ending."""

import codecs
import gzip
import sys
import zlib
from pathlib import Path

STANDARD_INPUT = "-"
# UTF-32 first: its little-endian mark starts with that of UTF-16.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_ARCHIVES = {b"PK\x03\x04": "zip", b"BZh9": "bzip2", b"\xfd7zXZ": "xz", b"\x28\xb5\x2f\xfd": "zstd"}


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
    if data.startswith(b"\x1f\x8b"):
        try:
            data = gzip.decompress(data)
        except (OSError, EOFError, zlib.error) as error:
            raise FileError(name, None, f"damaged gzip data: {error}") from None
    for magic, kind in _ARCHIVES.items():
        if data.startswith(magic):
            raise FileError(name, None, f"this is a {kind} file; unpack it, or use gzip")
    data = _to_utf8(name, data)
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if not data.isascii():  # joining files with `cat` leaves their marks at the start of lines
        data = data.removeprefix(codecs.BOM_UTF8).replace(b"\n" + codecs.BOM_UTF8, b"\n")
    return data.removesuffix(b"\x1a")  # DOS tools end a file with Ctrl-Z


def _to_utf8(name: str, data: bytes) -> bytes:
    encoding = next((encoding for mark, encoding in _MARKS.items() if data.startswith(mark)), None)
    if encoding is None:
        zeros = [byte == 0 for byte in data[:4]]
        if zeros not in ([False, True, False, True], [True, False, True, False]):
            return data
        encoding = "utf-16-be" if zeros[0] else "utf-16-le"
    try:
        return data.decode(encoding).encode()
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, errors="replace").count("\n") + 1
        raise FileError(name, line, f"damaged {encoding.upper()} text: {error.reason}") from None
