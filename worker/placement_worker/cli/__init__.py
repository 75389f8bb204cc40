"""The command line. Each command has a module, and is registered here."""

from typing import Annotated

import typer

from placement_worker.cli.cordon import cordon, drain, uncordon
from placement_worker.cli.dev_broker import dev_broker
from placement_worker.cli.explain import explain
from placement_worker.cli.export import export
from placement_worker.cli.help import Command, Group
from placement_worker.cli.importing import importing
from placement_worker.cli.jobs import jobs
from placement_worker.cli.kube import kube
from placement_worker.cli.nodes import nodes
from placement_worker.cli.openb import openb
from placement_worker.cli.plan import plan
from placement_worker.cli.policy import policy
from placement_worker.cli.queues import queues
from placement_worker.cli.reconcile import reconcile
from placement_worker.cli.release import release
from placement_worker.cli.run import run
from placement_worker.cli.simulate import simulate
from placement_worker.cli.status import status
from placement_worker.cli.submit import submit
from placement_worker.cli.tasks import tasks
from placement_worker.cli.validate import validate
from placement_worker.cli.watch import watch

_COMMANDS = {
    "Serve": (run, kube, dev_broker),
    "Operate": (submit, release, cordon, uncordon, drain, policy, reconcile, plan),
    "Look": (status, nodes, jobs, tasks, queues, explain, watch, export),
    "Work on files": (simulate, validate, openb),
}

app = typer.Typer(cls=Group, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for _panel, _commands in _COMMANDS.items():
    for _command in _commands:
        app.command(cls=Command, rich_help_panel=_panel)(_command)
app.add_typer(importing, name="import", rich_help_panel="Work on files")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"placement-worker {version('placement-worker')}")
        raise typer.Exit


@app.callback()
def root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version and exit.")
    ] = False,
) -> None:
    """Place tasks on nodes: Kafka in, exactly-once decisions out.

    Every command has --help, with an example.

    Example: placement-worker submit --cpu 2 --memory 4Gi --wait
    """


def main() -> None:
    app()
