"""CSV as spreadsheets save it: any usual delimiter, titles above the header, empty rows and comments."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from placement_worker.simulate.text import FileError, display_name, read_text

MISSING = frozenset({"", "nan", "na", "n/a", "#n/a", "null", "none", "-"})  # for a number, in lower case
_TOTALS = re.compile(r"(?:grand |sub)?totals?:?|sum:?", re.IGNORECASE)
_COMMENT = re.compile(r"#(?![0-9]|N/A$|[A-Z/0]+[!?]$)")  # "#12" is an id, and "#REF!" a broken formula
_DELIMITERS = ",;\t|"
_HEADER_WITHIN_LINES = 20


@dataclass(frozen=True)
class Table:
    file: str
    line: int  # of the header
    delimiter: str
    header: list[str]
    body: list[str]

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """Each row's first line, and its cells, which may be fewer than the header's. Raises FileError."""
        # The added line is a row of its own, unless an open quote swallows it.
        reader = csv.reader([*self.body, "\n"], delimiter=self.delimiter, skipinitialspace=True)
        header, end = [column.lower() for column in self.header], self.line
        try:
            for row in reader:
                line, end = end + 1, self.line + reader.line_num
                cells = [cell.strip() for cell in row]
                if row and reader.line_num > len(self.body):
                    raise FileError(self.file, line, "a quote is never closed")
                if not any(cells) or _COMMENT.match(cells[0]):
                    continue
                if cells[0].lower() == header[0] and [cell.lower() for cell in cells[: len(header)]] == header:
                    continue  # files that were joined
                if any(cells[len(header) :]):
                    raise FileError(self.file, line, f"{len(cells)} values, but the header has {len(header)} columns")
                yield line, cells[: len(header)]
        except csv.Error as error:
            raise FileError(self.file, end + 1, f"not CSV: {error}") from None

    def check_id(self, line: int, column: str, text: str) -> str:
        if not text:
            raise FileError(self.file, line, f"{column} is empty")
        if _TOTALS.fullmatch(text):
            raise FileError(self.file, line, "this looks like a row of totals; remove it")
        return text


def read_table(path: str | Path, rate: Callable[[list[str]], int]) -> Table:
    """`rate` counts the cells of a line that are names of columns. Raises FileError."""
    name, data = display_name(path), read_text(path)
    try:
        return find_table(name, data.decode(), rate)
    except UnicodeDecodeError as error:
        raise FileError(name, data.count(b"\n", 0, error.start) + 1, "not UTF-8; save the file as UTF-8") from None


def find_table(name: str, text: str, rate: Callable[[list[str]], int]) -> Table:
    """The header is the first of the best-rated lines near the top, and of those the widest."""
    lines = io.StringIO(text).readlines()
    best, found = (0, 0), None
    for number, line in enumerate(lines[:_HEADER_WITHIN_LINES], 1):
        for delimiter in _DELIMITERS:
            try:
                cells = [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]
            except csv.Error as error:
                raise FileError(name, number, f"not CSV: {error}") from None
            while cells and not cells[-1]:
                cells.pop()
            # A comment that lists the columns gives way to the header itself.
            score = 2 * rate(cells) - line.startswith("# "), sum(map(bool, cells))
            if score > best:
                best, found = score, (number, delimiter, cells)
    if found is None:
        raise FileError(name, 1, "expected a header, but found no text")
    return Table(name, *found, lines[found[0] :])
