"""`placement-worker import`. Each format has a module, and is registered here."""

import typer

from placement_worker.cli.help import Command, Group
from placement_worker.cli.import_kubernetes import kubernetes

importing = typer.Typer(
    cls=Group,
    no_args_is_help=True,
    help="Turn files that you already have into events, as JSON Lines.\n\n"
    "Example: placement-worker import csv nodes.csv | placement-worker simulate - tasks.jsonl",
)
importing.command(cls=Command)(kubernetes)
