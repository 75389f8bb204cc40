"""`placement-worker import csv`."""

from itertools import chain
from typing import Annotated, Any, Literal, TypeAlias

import typer

from placement_worker.cli import request_flags
from placement_worker.cli.errors import fail
from placement_worker.cli.operating import checked_name
from placement_worker.cli.printing import printable, say_json
from placement_worker.cli.streams import reporting_file_errors
from placement_worker.planning.result import counted

Texts: TypeAlias = list[str] | None


def _columns(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel="Columns (each flag is repeatable)")


def import_csv(
    file: Annotated[str, typer.Argument(metavar="FILE", help="A table with a header. - is standard input.")],
    nodes: Annotated[
        bool | None, typer.Option("--nodes/--tasks", help="What the rows are. By default the headers tell.")
    ] = None,
    cell: Annotated[
        str | None, typer.Option(metavar="NAME", help="Put every event in this cell.", callback=checked_name)
    ] = None,
    gang: Annotated[bool, typer.Option("--gang", help="The tasks of each job are a gang.")] = False,
    decimal: Annotated[
        Literal["point", "comma"] | None, typer.Option(help="The decimal mark, for numbers such as 1,024.")
    ] = None,
    field: Annotated[
        Texts, typer.Option("--set", metavar="FIELD=VALUE", help="A field for rows that lack it. Repeatable.")
    ] = None,
    rename: Annotated[Texts, _columns("COLUMN=NAME", "Read it as if this were its header.")] = None,
    unit: Annotated[Texts, _columns("COLUMN=UNIT", "The unit of its plain numbers, such as GiB, m or h.")] = None,
    drop: Annotated[Texts, _columns("COLUMN", "Leave it out.")] = None,
    resource: Annotated[Texts, _columns("COLUMN", "It is a resource, such as fpga.")] = None,
    label: Annotated[Texts, _columns("COLUMN", "It is a label, whatever its header says.")] = None,
    require: Annotated[Texts, _columns("COLUMN", "A task needs a node with this value of that attribute.")] = None,
) -> None:
    """Turn an inventory of nodes, or a list of tasks, into events.

    Headers name an id, resources and fields. The other columns become labels.

    Exits with 0, or with 2 and no events if anything is wrong.

    Example: placement-worker import csv nodes.csv --unit memory=GiB --resource fpga > nodes.jsonl
    """
    from placement_worker.importers import csv_events
    from placement_worker.importers.csv_columns import Options

    defaults = request_flags.fields(field or ())
    if own := defaults.keys() & {"type", "task", "node"}:
        fail(f"--set {min(own)}: that field comes from the file")
    options = Options(
        kind=None if nodes is None else "node" if nodes else "task",
        rename=request_flags.pairs(rename or (), "--rename"),
        unit=request_flags.pairs(unit or (), "--unit"),
        drop=drop or (),
        resource=resource or (),
        label=label or (),
        require=require or (),
        gang=gang,
        decimal=decimal,
        defaults=defaults,
        cell=cell,
    )
    with reporting_file_errors():
        imported = csv_events.import_csv(file, options)
        say_json(chain.from_iterable(imported.batches))
    note = f"{counted(sum(map(len, imported.batches)), imported.kind)}."
    for role in ("resource", "label"):
        if names := dict.fromkeys(column.name for column in imported.columns if column.role == role):
            note += f" {role.title()}s: {', '.join(names)}."
    typer.echo(printable(note), err=True)
