"""Splits files into Kubernetes' objects, each with the place to blame."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

import msgspec
from msgspec import Raw, Struct

from placement_worker.events.identity import UNREADABLE
from placement_worker.events.values import show
from placement_worker.importers.kubernetes.admission import PriorityClass
from placement_worker.importers.kubernetes.leniency import read_leniently
from placement_worker.importers.kubernetes.workloads import WORKLOADS, Workload
from placement_worker.kubernetes.objects import Namespace, Node, Object, PersistentVolume, PersistentVolumeClaim, Pod
from placement_worker.simulate.files import read_events
from placement_worker.simulate.text import FileError

_CLUSTER_WIDE = (Namespace, Node, PersistentVolume, PriorityClass)
_KINDS: dict[str, type[Object]] = {kind.__name__: kind for kind in (*_CLUSTER_WIDE, PersistentVolumeClaim, Pod)}
_KINDS |= dict.fromkeys(WORKLOADS, Workload)
_GROUPS = ("", "apps", "batch", "extensions", "scheduling.k8s.io")  # elsewhere, a Job or a Node is something else
_LIST_DEPTH = 4
_FORMATS = "use kubectl's -o json or -o yaml"
_CUT_SHORT = "it stops before its end; was the output cut short?"
_UNQUOTED = re.compile("Expected `str`, got `(?:int|float|bool)`")


class Document(NamedTuple):
    file: str
    line: int | None
    kind: str
    name: str  # with its namespace, if it has one
    content: Object

    def fault(self, cause: object) -> FileError:
        return _fault(self.file, self.line, self.kind, self.name, cause)


@dataclass
class Documents:
    by_name: dict[tuple[str, str], Document] = field(default_factory=dict)  # the last of a name wins, as in `apply`
    passed_over: Counter[str] = field(default_factory=Counter)
    repeated: int = 0


class _Envelope(Struct, rename="camel"):
    kind: str | None = None
    api_version: str | None = None
    items: Raw = Raw(b"null")


def read_documents(paths: Iterable[str]) -> Documents:
    """Raises FileError."""
    found, unnamed = Documents(), count(1)
    for file in map(read_events, paths):
        if not file.records:
            raise FileError(file.name, None, "it holds no object; did kubectl fail?")
        for line, record in zip(file.lines, file.records, strict=True):
            for place, kind, raw in _objects(file.name, line, record):
                if kind in _KINDS:
                    document = _read(file.name, None if place else line, place, kind, raw, unnamed)
                    found.repeated += (kind, document.name) in found.by_name
                    found.by_name[kind, document.name] = document
                else:
                    found.passed_over[kind] += 1
    return found


def _objects(file: str, line: int, raw: bytes, place: str = "", implied: str = "") -> Iterator[tuple[str, str, bytes]]:
    """The items of a PodList, as the API server returns it, don't state their kind."""
    try:
        envelope = msgspec.json.decode(raw, type=_Envelope)
        kind = envelope.kind or implied
        items = msgspec.json.decode(envelope.items, type=list[Raw] | None) if kind.endswith("List") else None
    except UNREADABLE as error:
        cause = _CUT_SHORT if "truncated" in str(error) else f"not a Kubernetes object ({error}); {_FORMATS}"
        raise FileError(file, line, place + cause) from None
    if not kind:  # kubectl writes a list's kind after its items
        cause = "it has no kind, so it is not a Kubernetes object" if bytes(envelope.items) == b"null" else _CUT_SHORT
        raise FileError(file, line, place + cause)
    if items is None and kind != "List":  # a custom kind may end in List, and be none
        group = (envelope.api_version or "").rpartition("/")[0]
        yield place, kind if group in _GROUPS or kind not in _KINDS else f"{kind}.{group}", raw
    elif place.count(":") >= _LIST_DEPTH:
        raise FileError(file, line, f"lists are nested more than {_LIST_DEPTH} deep")
    for index, item in enumerate(items or ()):
        yield from _objects(file, line, bytes(item), f"{place}items[{index}]: ", kind.removesuffix("List"))


def _read(file: str, line: int | None, place: str, kind: str, raw: bytes, unnamed: Iterator[int]) -> Document:
    with suppress(*UNREADABLE):  # what an API server wrote needs no mending, which takes ten times as long
        content = msgspec.json.decode(raw, type=_KINDS[kind])
        if content.metadata.name and content.metadata.namespace:
            return Document(file, line, kind, _name(kind, content.metadata.namespace, content.metadata.name), content)
    try:
        plain = read_leniently(raw)
    except UNREADABLE as error:
        raise FileError(file, line, f"{place}{kind}: {error}") from None
    meta = plain["metadata"] if isinstance(plain.get("metadata"), dict) else {}
    if not meta.get("name") and meta.get("generateName"):
        meta["name"] = f"{meta['generateName']}generated-{next(unnamed)}"
    if not meta.get("name"):
        raise FileError(file, line, f"{place}this {kind} has no metadata.name")
    meta["namespace"] = meta.get("namespace") or "default"
    name = _name(kind, meta["namespace"], meta["name"])
    try:
        return Document(file, line, kind, name, msgspec.convert(plain, _KINDS[kind]))
    except msgspec.ValidationError as error:
        hint = "; quote the value" if _UNQUOTED.match(str(error)) else ""
        raise _fault(file, line, kind, name, f"{error}{hint}") from None


def _name(kind: str, namespace: object, name: object) -> str:
    return str(name) if _KINDS[kind] in _CLUSTER_WIDE else f"{namespace}/{name}"


def _fault(file: str, line: int | None, kind: str, name: str, cause: object) -> FileError:
    return FileError(file, line, f"{kind} {name if name.isprintable() else show(name)}: {cause}")
