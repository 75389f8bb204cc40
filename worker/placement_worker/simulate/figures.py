"""Amounts, durations and shares, rounded for people."""

from placement_worker.events.model import SECOND, UNIT
from placement_worker.events.quantity import BYTE_RESOURCES
from placement_worker.events.times import format_duration


def rough_amount(resource: str, amount: float) -> str:
    number, unit = amount / UNIT, ""
    for larger in ("Ki", "Mi", "Gi", "Ti", "Pi") if resource in BYTE_RESOURCES else ():
        if number >= 1024:
            number, unit = number / 1024, larger
    return f"{number:,.{1 if unit else 3}f}".rstrip("0").rstrip(".") + unit


def rough_duration(micros: int) -> str:
    precision = 60 * SECOND if micros >= 3600 * SECOND else SECOND if micros >= 60 * SECOND else 1000
    return format_duration(round(micros / precision) * precision or micros)


def rough_percent(percent: float) -> str:
    """Only nothing reads as 0.0%, and only full as 100.0%."""
    if 0 < percent < 0.05:
        return "<0.1%"
    return ">99.9%" if 99.95 <= percent < 100 else f"{percent:,.1f}%"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
