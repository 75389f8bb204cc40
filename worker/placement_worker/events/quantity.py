"""Quantities as Kubernetes spells them, to and from exact integer thousandths."""

import re
from decimal import MAX_EMAX, MIN_EMIN, ROUND_CEILING, Context, Decimal

from placement_worker.events import values
from placement_worker.events.cache import BoundedCache
from placement_worker.events.decisions import Quantities
from placement_worker.events.limits import MAX_AMOUNT, MAX_NAME_CHARS, MAX_RESOURCE_NAMES
from placement_worker.events.model import GPU, UNIT, Amounts
from placement_worker.events.values import BadValue, Number, expected, show, too_large

BYTE_RESOURCES = frozenset({"memory", "disk"})
QUANTITY_PATTERN = r"([+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+))(?:[eE]([+-]?[0-9]+))? ?([A-Za-z]{0,3})"
_QUANTITY = re.compile(QUANTITY_PATTERN)

# Thousandths in one of each unit.
_DECIMAL = {prefix: UNIT * 1000**power for power, prefix in enumerate(["", *"kMGTPE"])}
_BINARY = {f"{prefix}i": UNIT * 1024**power for power, prefix in enumerate("KMGTPE", 1)}
_LARGE_UNITS = {prefix + tail: scale for prefix, scale in (_DECIMAL | _BINARY).items() for tail in ("", "B")}
_UNITS = _LARGE_UNITS | {"m": 1}
_TINY_UNITS = {"u": Decimal("1e-3"), "n": Decimal("1e-6")}
_BYTE_UNITS_BY_LOWER = {unit.lower(): scale for unit, scale in _LARGE_UNITS.items()}
_UNIT_LETTERS = "".join(sorted(set("".join(_UNITS))))
_BYTE_SUFFIXES = ("", "Ki", "Mi", "Gi", "Ti", "Pi")

# Rounding up to 40 digits never changes the ceiling of a number within the limit.
_ROUND_UP = Context(prec=40, rounding=ROUND_CEILING, Emin=MIN_EMIN, Emax=MAX_EMAX, traps=[])
_EXPONENT_DIGITS = 9
_MEBIBYTE = 2**20 * UNIT
_MAX_WHOLE = MAX_AMOUNT // UNIT
_EXACT_IN_A_FLOAT = 10**15
_parsed: BoundedCache[tuple[str, str], tuple[str, int]] = BoundedCache()
_formatted: BoundedCache[Amounts, Quantities] = BoundedCache()


def read_number(text: str, in_bytes: bool = False) -> int | None:
    """Thousandths, rounded up, or None if it is no quantity. A number past the limit comes back as just past it."""
    match = _QUANTITY.fullmatch(text)
    if match is None:
        return None
    digits, exponent, unit = match.groups()
    scale = _BYTE_UNITS_BY_LOWER.get(unit.lower()) if in_bytes else _UNITS.get(unit) or _TINY_UNITS.get(unit)
    if scale is None or (exponent and scale != UNIT):
        return None
    if exponent:
        size = exponent.lstrip("+-0") or "0"
        sign = "-" if exponent[0] == "-" else ""
        digits += f"e{sign}{size if len(size) <= _EXPONENT_DIGITS else '9' * _EXPONENT_DIGITS}"
    amount = _ROUND_UP.multiply(Decimal(digits), scale)
    if amount.copy_abs() > MAX_AMOUNT:
        return MAX_AMOUNT + 1 if amount > 0 else -MAX_AMOUNT - 1
    return int(amount.to_integral_value(context=_ROUND_UP))


def parse_quantity(value: object, in_bytes: bool = False, signed: bool = False) -> int:
    """A JSON number or string as thousandths. Raises BadValue."""
    if type(value) is int:
        amount = value * UNIT
    else:
        text = _text(value)
        number = read_number(text, in_bytes) if isinstance(text, str) else None
        if number is None or not isinstance(text, str):
            examples = '1024, "512Mi" or "4GB"' if in_bytes else '2, 0.5, "500m" or "4Gi"'
            raise expected(f"a quantity such as {examples}", value)
        if in_bytes and text.endswith("m"):
            number = _whole_bytes(text)
        # Rounding up must not turn a tiny negative number into an acceptable zero.
        amount = number if number or signed or text[0] != "-" else -(read_number(text[1:], in_bytes) or 0)
    if amount < 0 and not signed:
        raise expected("a quantity of 0 or more", value)
    if abs(amount) > MAX_AMOUNT:
        raise too_large(f"{show(value)} is past the limit of 1Pi")
    return amount


def _whole_bytes(text: str) -> int:
    """Kubernetes prints 1.1Gi in thousandths of a byte. A small amount in `m` was meant as megabytes."""
    amount = read_number(text) or 0
    if amount < _MEBIBYTE:
        raise BadValue(f'{show(text)} would be thousandths of a byte; write the unit as "Mi" or "M"')
    return amount + -amount % UNIT


def _gpus(value: object) -> int:
    """A share is rounded down, but not to nothing, so that three thirds fill one device."""
    amount, text = parse_quantity(value), _text(value)
    if 0 < amount <= UNIT and isinstance(text, str):
        return max(1, -(read_number("-" + text.lstrip("+")) or 0))
    return amount


def _text(value: object) -> object:
    return value.text if isinstance(value, Number) else repr(value) if isinstance(value, float) else value


def parse_amounts(given: object) -> Amounts:
    """A JSON object of quantities. Raises BadValue."""
    if not isinstance(given, dict):
        raise expected('an object such as {"cpu": 2, "memory": "4Gi"}', given)
    if len(given) > MAX_RESOURCE_NAMES:
        raise too_large(f"{len(given):,} resources is past the limit of {MAX_RESOURCE_NAMES}")
    amounts = []
    try:
        for name, value in given.items():
            if type(value) is int and 0 < value <= _MAX_WHOLE and 0 < len(name) <= MAX_NAME_CHARS:
                amounts.append((name, value * UNIT))
                continue
            if type(value) is str:  # texts recur even where whole objects don't
                key = name, value
                entry = _parsed.get(key) or _parsed.keep(key, _parse_entry(name, value), len(name) + len(value))
            else:
                entry = _parse_entry(name, value)
            if entry[1]:
                amounts.append(entry)
    except BadValue as error:
        raise error.inside(name) from None
    amounts.sort()
    return tuple(amounts)


def _parse_entry(name: str, value: object) -> tuple[str, int]:
    if not 0 < len(name) <= MAX_NAME_CHARS:
        values.name(name)
    # The usual spellings need no decimal arithmetic.
    amount = 0
    if type(value) is str:
        digits = value.rstrip(_UNIT_LETTERS)
        if digits.isdigit() and digits.isascii() and len(digits) < 20:
            units = _LARGE_UNITS if name in BYTE_RESOURCES else _UNITS
            amount = int(digits) * units.get(value[len(digits) :], 0)
    elif type(value) is Number:
        digits, _, fraction = value.text.partition(".")
        if digits.isdigit() and fraction.isdigit() and len(digits) < 20 and len(fraction) <= 3:
            amount = int(digits + fraction.ljust(3, "0"))
    if not 0 < amount <= MAX_AMOUNT:
        amount = _gpus(value) if name == GPU else parse_quantity(value, name in BYTE_RESOURCES)
    return name, amount


def format_quantity(name: str, amount: int) -> int | float | str:
    """An exact JSON value for an amount of the named resource."""
    if amount % UNIT:
        if abs(amount) < _EXACT_IN_A_FLOAT:
            return amount / UNIT
        return f"{'-' * (amount < 0)}{abs(amount) // UNIT}.{abs(amount) % UNIT:03}"
    whole = amount // UNIT
    if name in BYTE_RESOURCES and whole and not whole & 1023:
        power = min(((whole & -whole).bit_length() - 1) // 10, 5)
        return f"{whole >> 10 * power}{_BYTE_SUFFIXES[power]}"
    return whole


def format_amounts(amounts: Amounts) -> Quantities:
    """The result may be shared between calls, so it must not be changed."""
    quantities = _formatted.get(amounts)
    if quantities is None:
        quantities, has_text = {}, False
        for name, amount in amounts:
            quantities[name] = quantity = format_quantity(name, amount)
            if type(quantity) is str:
                has_text = True
        if has_text:  # numbers cost less to work out again than to keep
            _formatted.keep(amounts, quantities, len(amounts) * MAX_NAME_CHARS)
    return quantities
