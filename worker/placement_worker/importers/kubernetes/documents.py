"""Splits files into Kubernetes' objects, each with the place to blame."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec
from msgspec import Raw, Struct

from placement_worker.events.identity import UNREADABLE
from placement_worker.events.values import show
from placement_worker.importers.kubernetes.admission import PriorityClass
from placement_worker.importers.kubernetes.workloads import WORKLOADS, Workload
from placement_worker.kubernetes.objects import Namespace, Node, Object, PersistentVolume, PersistentVolumeClaim, Pod
from placement_worker.simulate.files import read_events
from placement_worker.simulate.text import FileError

_CLUSTER_WIDE = (Namespace, Node, PersistentVolume, PriorityClass)
_KINDS: dict[str, type[Object]] = {kind.__name__: kind for kind in (*_CLUSTER_WIDE, PersistentVolumeClaim, Pod)}
_KINDS |= dict.fromkeys(WORKLOADS, Workload)
_GROUPS = ("", "apps", "batch", "extensions", "scheduling.k8s.io")  # elsewhere, a Job or a Node is something else


class Document(NamedTuple):
    file: str
    line: int | None
    kind: str
    name: str  # with its namespace, if it has one
    content: Object

    def fault(self, cause: object) -> FileError:
        return FileError(self.file, self.line, f"{self.kind} {self.name}: {cause}")


@dataclass
class Documents:
    by_name: dict[tuple[str, str], Document] = field(default_factory=dict)  # the last of a name wins, as in `apply`
    passed_over: Counter[str] = field(default_factory=Counter)


class _Envelope(Struct, rename="camel"):
    kind: str | None = None
    api_version: str | None = None
    items: Raw = Raw(b"null")


def read_documents(paths: Iterable[str]) -> Documents:
    """Raises FileError."""
    found = Documents()
    for file in map(read_events, paths):
        if not file.records:
            raise FileError(file.name, None, "it holds no object; did kubectl fail?")
        for line, record in zip(file.lines, file.records, strict=True):
            for place, kind, raw in _objects(file.name, line, record):
                if kind in _KINDS:
                    document = _read(file.name, None if place else line, place, kind, raw)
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
        cause = f"{place}not a Kubernetes object ({error}); use kubectl's -o json or -o yaml"
        raise FileError(file, line, cause) from None
    if not kind:
        raise FileError(file, line, f"{place}it has no kind, so it is not a Kubernetes object")
    if kind.endswith("List") and not place:
        for index, item in enumerate(items or ()):
            yield from _objects(file, line, bytes(item), f"items[{index}]: ", kind.removesuffix("List"))
    else:
        group = (envelope.api_version or "").rpartition("/")[0]
        yield place, kind if group in _GROUPS or kind not in _KINDS else f"{kind}.{group}", raw


def _read(file: str, line: int | None, place: str, kind: str, raw: bytes) -> Document:
    try:
        plain = _without_nulls(msgspec.json.decode(raw))
    except UNREADABLE as error:
        raise FileError(file, line, f"{place}{kind}: {error}") from None
    meta = plain["metadata"] if isinstance(plain.get("metadata"), dict) else {}
    if "name" not in meta and "generateName" in meta:
        meta["name"] = f"{meta['generateName']}{line or place.strip('items[]: ')}"
    if not meta.get("name"):
        raise FileError(file, line, f"{place}this {kind} has no metadata.name")
    meta["namespace"] = meta.get("namespace") or "default"
    name = str(meta["name"]) if _KINDS[kind] in _CLUSTER_WIDE else f"{meta['namespace']}/{meta['name']}"
    try:
        return Document(file, line, kind, name, msgspec.convert(plain, _KINDS[kind]))
    except msgspec.ValidationError as error:
        hint = "; quote the value" if str(error).startswith("Expected `str`, got") else ""
        raise FileError(file, line, f"{kind} {name if name.isprintable() else show(name)}: {error}{hint}") from None


def _without_nulls(value: Any) -> Any:
    """To Kubernetes, null is the same as leaving a field out. A label's null is its empty value."""
    if isinstance(value, list):
        return [_without_nulls(each) for each in value if each is not None]
    if not isinstance(value, dict):
        return value
    return {
        key: {name: "" if text is None else text for name, text in each.items()}
        if key in ("labels", "matchLabels", "nodeSelector") and isinstance(each, dict)
        else _without_nulls(each)
        for key, each in value.items()
        if each is not None and key != "managedFields"
    }
