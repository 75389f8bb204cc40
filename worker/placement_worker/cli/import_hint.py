"""Reads files of events, and says which `import` reads those that are something else."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from shlex import quote
from typing import TYPE_CHECKING

import typer

from placement_worker.cli.printing import printable

if TYPE_CHECKING:
    from placement_worker.simulate.files import EventFile

_FORMATS = {"kubernetes": "Kubernetes objects", "csv": "a CSV table", "swf": "an SWF log"}


class Inputs:
    def __init__(self) -> None:
        self.importers: dict[str, str] = {}  # by file
        self._reported: set[object] = set()

    def read(self, path: str) -> "EventFile":
        """As `read_events` does."""
        from placement_worker.simulate.files import split_events
        from placement_worker.simulate.text import display_name, read_text

        name, data = display_name(path), read_text(path)
        records: Sequence[bytes] = ()
        try:
            file = split_events(name, data)
            records = file.records
        finally:  # a title above a CSV header may pass for the start of broken YAML
            if not (records and records[0].startswith(b'{"type"')):
                from placement_worker.importers.formats import importer_for

                if importer := importer_for(data, records):
                    self.importers[name] = importer
        return file

    def is_repeat(self, file: object) -> bool:
        """Whether to keep a fault in this file from a person: one is enough, where the hint explains them all."""
        repeat = file in self._reported
        if file in self.importers:
            self._reported.add(file)
        return repeat


@contextmanager
def hinting_at_import() -> Iterator[Inputs]:
    """The hint comes last, so that it doesn't scroll away behind the rejections."""
    inputs = Inputs()
    try:
        yield inputs
    finally:
        for name, importer in inputs.importers.items():
            what = "standard input" if name == "-" else name
            command = f"placement-worker import {importer} {quote(name)}"
            hint = f"hint: {what} looks like {_FORMATS[importer]}, not events. `{command}` turns it into events."
            typer.echo(printable(hint), err=True)
