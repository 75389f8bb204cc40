"""`placement-worker validate`."""

import sys
from typing import Annotated

import typer

from placement_worker.cli.import_hint import hinting_at_import
from placement_worker.cli.streams import EventFiles, reporting_file_errors


def validate(
    files: EventFiles,
    as_json: Annotated[bool, typer.Option("--json", help="Print each fault as an event.rejected, one a line.")] = False,
) -> None:
    """Check files of events without placing anything.

    Each event is checked by itself. For faults that depend on the others, such as a duplicate, use simulate.

    Exits with 0 if all are valid, 1 if any is not, and 2 if a file can't be read.

    Example: placement-worker validate nodes.yaml tasks.jsonl
    """
    import msgspec

    from placement_worker.events.rejection import Rejection
    from placement_worker.wire.decode import decode

    events = faults = 0
    with hinting_at_import() as reader, reporting_file_errors():
        for file in map(reader.read, files):
            events += len(file.records)
            for index, raw in enumerate(file.records):
                try:
                    decode(raw)
                except Rejection as rejection:
                    faults += 1
                    if as_json:
                        sys.stdout.buffer.write(msgspec.json.encode(rejection.report(file.source(index), raw)) + b"\n")
                    elif not reader.is_repeat(file.name):
                        typer.echo(f"{file.name}:{file.lines[index]}: {rejection.code}: {rejection.message}")
        if not as_json:
            typer.echo(f"{events - faults:,} valid, {faults:,} rejected")
    raise typer.Exit(1 if faults else 0)
