"""From a cell's text to an event's value. This only respells: the decoder judges what is valid."""

import re
from datetime import UTC, datetime
from decimal import Decimal

from placement_worker.events.model import SECOND
from placement_worker.events.times import parse_duration
from placement_worker.events.values import BadValue, expected, show
from placement_worker.importers.csv_columns import Column
from placement_worker.simulate.table import MISSING

_NUMBER = re.compile(r"([+-]?)([0-9.,](?:[0-9.,'\u2019\s]{0,40}[0-9])?)(?:[eE]([+-]?[0-9]{1,2}))?\s*([A-Za-z]*)")
_SPACING = re.compile(r"(?<=[0-9])['\u2019\s](?=[0-9]{3}(?![0-9]))")
_STYLES = {
    "point": re.compile(r"([0-9]*|[1-9][0-9]{0,2}(?:,[0-9]{3})+)(?:\.([0-9]+))?"),
    "comma": re.compile(r"([0-9]*|[1-9][0-9]{0,2}(?:\.[0-9]{3})+)(?:,([0-9]+))?"),
}
_CLOCK = re.compile(r"(?:([0-9]{1,4})-)?([0-9]{1,5}):([0-5][0-9]):([0-5][0-9])")  # Slurm's 1-12:00:00
_DATE = re.compile(r"[0-9]{4}[-/][0-9]{2}[-/][0-9]{2}")
_BOOLEANS = dict.fromkeys(("true", "yes", "y", "1"), True) | dict.fromkeys(("false", "no", "n", "0"), False)
_SECONDS: dict[str, Decimal | int] = {"ms": Decimal("0.001"), "s": 1, "m": 60, "h": 3600, "d": 86_400}


class Cells:
    """Reads the cells of one file."""

    def __init__(self, delimiter: str, decimal: str | None) -> None:
        self._delimiter, self._decimal = delimiter, decimal
        self._seen: dict[tuple[int, str], object] = {}

    def value(self, column: Column, text: str) -> object:
        """None if the cell has no value. Raises BadValue."""
        if column.form == "text":
            return text or None
        if (column.index, text) not in self._seen:
            self._seen[column.index, text] = None if text.lower() in MISSING else self._read(column, text)
        return self._seen[column.index, text]

    def _read(self, column: Column, text: str) -> object:
        match column.form:
            case "boolean":
                return _BOOLEANS.get(text.lower(), text)
            case "list":
                return _items(text, "[,;|]")
            case "choices":
                return sorted(set(_items(text, "[|]"))) or None
            case "pairs":
                pairs = [item.partition("=") for item in _items(text, "[,;|]")]
                if not all(name and equals for name, equals, _ in pairs):
                    raise expected("pairs such as disk=ssd,rack=r1", text)
                return {name.strip(): value.strip() for name, _, value in pairs}
            case "duration" | "time":
                return self._seconds(column, text)
        number, unit = self._number(text)
        if column.form == "integer":
            if number is None or unit or number != int(number):
                raise expected("a whole number", text)
            return int(number)
        if number is None:
            return text
        if column.form == "bytes" and number and not (unit or column.unit):
            raise BadValue(f"{show(text)} has no unit; give one, such as --unit {column.flag_name}=GiB (or MiB, GB, B)")
        unit = unit or column.unit or ""
        return f"{number:f}{unit}" if unit and number else plain(number)

    def _seconds(self, column: Column, text: str) -> Decimal:
        if clock := _CLOCK.fullmatch(text):
            days, hours, minutes, seconds = map(int, clock.groups("0"))
            return Decimal(((days * 24 + hours) * 60 + minutes) * 60 + seconds)
        if column.form == "time" and _DATE.match(text):
            try:
                time = datetime.fromisoformat(text.replace("/", "-"))
            except ValueError:
                raise expected('a time such as "2026-01-31 12:00:00"', text) from None
            return Decimal(f"{time.replace(tzinfo=time.tzinfo or UTC).timestamp():.6f}")
        number, unit = self._number(text)
        if number is not None and number >= 0 and not unit:
            return number * _SECONDS[column.unit or "s"]
        try:
            return Decimal(parse_duration(text if number is None else f"{number:f}{unit}")) / SECOND
        except BadValue as error:
            if column.form == "time" and error.code == "invalid":
                raise expected('seconds, a duration, or a time such as "2026-01-31 12:00:00"', text) from None
            raise

    def _number(self, text: str) -> tuple[Decimal | None, str]:
        """The number, if the text starts with one, and the letters after it."""
        if not (match := _NUMBER.fullmatch(text.replace("\N{MINUS SIGN}", "-"))):
            return None, ""
        sign, digits, exponent, unit = match.groups("")
        digits = _SPACING.sub("", digits)
        readings = {
            style: Decimal(f"{sign}0{re.sub('[.,]', '', parts[1])}.{parts[2] or 0}e{exponent or 0}")
            for style, pattern in _STYLES.items()
            if (parts := pattern.fullmatch(digits)) and self._decimal in (None, style)
        }
        if len(set(readings.values())) > 1:
            # Where commas are decimal, spreadsheets part the columns with semicolons.
            if "," in digits or self._delimiter == ";":
                either = " or ".join(str(plain(number)) for number in readings.values())
                raise BadValue(f"{show(text)} could be {either}; give --decimal point or --decimal comma")
            del readings["comma"]
        if not readings:
            raise expected(f"a number with a decimal {self._decimal}" if self._decimal else "a number", text)
        # A spreadsheet's 1.2000E+04 is exact, but its 1.25E+07 may have been rounded.
        if "E+" in text and int(exponent) > len(digits) - 2 > 0:
            raise BadValue(f"a spreadsheet may have rounded {show(text)}; save the column with all its digits")
        return Decimal(f"{readings.popitem()[1].normalize():f}"), unit


def plain(number: Decimal) -> int | float:
    return int(number) if number == int(number) else float(number)


def _items(text: str, separators: str) -> list[str]:
    return [item for part in re.split(separators, text) if (item := part.strip())]
