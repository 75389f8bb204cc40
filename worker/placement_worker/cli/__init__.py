"""The command line. Each command has a module, and is registered here."""

import typer

from placement_worker.cli.dev_broker import dev_broker
from placement_worker.cli.openb import openb
from placement_worker.cli.run import run
from placement_worker.cli.simulate import simulate
from placement_worker.cli.validate import validate

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command()(run)
app.command()(simulate)
app.command()(validate)
app.command()(openb)
app.command()(dev_broker)


@app.callback()
def root() -> None:
    """Place tasks on nodes: Kafka in, exactly-once decisions out."""


def main() -> None:
    app()
