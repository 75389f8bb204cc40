"""`placement-worker import`. Each format has a module, and is registered here."""

import typer

from placement_worker.cli.help import Command, Group
from placement_worker.cli.import_csv import import_csv
from placement_worker.cli.import_kubernetes import kubernetes
from placement_worker.cli.import_swf import import_swf

importing = typer.Typer(
    cls=Group,
    no_args_is_help=True,
    help="Turn files that you already have into events, as JSON Lines.\n\n"
    "Example: placement-worker import csv nodes.csv | placement-worker simulate - tasks.jsonl",
)
importing.command(cls=Command)(kubernetes)
importing.command("csv", cls=Command)(import_csv)
importing.command("swf", cls=Command)(import_swf)
