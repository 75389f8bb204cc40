"""Tells which importer reads a file that holds no events."""

import re
from collections.abc import Sequence

import msgspec

from placement_worker.events.identity import UNREADABLE
from placement_worker.importers.csv_headers import is_known
from placement_worker.importers.swf_log import is_job, split_fields
from placement_worker.simulate.table import find_table
from placement_worker.simulate.text import FileError

_HEAD_BYTES = 64 * 1024
_EVENT = re.compile(r"""\btype["']?\s*:\s*["']?(?:node|task|policy|move)\.""")
_JSON_OR_YAML_LIST = re.compile(r"\s*(?:[{\[]|- )")


class _Object(msgspec.Struct, rename="camel"):
    type: object = None
    kind: object = None
    api_version: object = None


def importer_for(data: bytes, records: Sequence[bytes]) -> str | None:
    """`records` are what `split_events` made of the data. None if any is meant as an event, valid or not."""
    is_kubernetes = False
    for record in records:
        try:
            found = msgspec.json.decode(record, type=_Object)
        except UNREADABLE:
            continue
        if found.type is not None and found.api_version is None:  # a Secret has a type too
            return None
        is_kubernetes |= found.type is None and bool(found.kind or found.api_version)
    if is_kubernetes:
        return "kubernetes"
    head = data[:_HEAD_BYTES].decode(errors="replace")
    if is_job(next(filter(None, map(split_fields, head.split("\n"))), [])):
        return "swf"
    return "csv" if not _JSON_OR_YAML_LIST.match(head) and not _EVENT.search(head) and _is_table(head) else None


def _is_table(text: str) -> bool:
    """Several columns, and either a name that we know or rows that agree with the header."""
    try:
        table = find_table("", text, lambda cells: sum(map(is_known, cells)))
    except FileError:
        return False
    widths = {line.count(table.delimiter) + 1 for line in table.body[:5] if line.strip()}
    return len(table.header) > 1 and (any(map(is_known, table.header)) or widths == {len(table.header)})
