"""`placement-worker policy`."""

from typing import Annotated

import msgspec
import typer

from placement_worker.cli.connection import policy_changes, with_settings
from placement_worker.cli.errors import fail, warn
from placement_worker.cli.operating import AsJson, Cell, look, missing_cell, seconds
from placement_worker.cli.printing import printable, say_json, say_table
from placement_worker.cli.sending import Outgoing, check, send_and_wait
from placement_worker.cli.streams import reporting_file_errors
from placement_worker.events.model import DEFAULT_CELL, Policy, PolicyUpdate
from placement_worker.kafka.errors import SetupError
from placement_worker.kafka.settings import Connection


@with_settings
def policy(
    connection: Connection,
    changes: Annotated[
        list[str] | None,
        typer.Argument(metavar="FIELD=VALUE", help="Fields to set, as JSON or text.", show_default=False),
    ] = None,
    cell: Cell = DEFAULT_CELL,
    reset: Annotated[bool, typer.Option("--reset", help="First put every field back to the workers' default.")] = False,
    wait_timeout: Annotated[str, typer.Option(metavar="DURATION", help="How long to wait. 0 is for ever.")] = "30s",
    as_json: AsJson = False,
) -> None:
    """Show the policy in force in a cell, and where each field comes from. Or change it, and show the result.

    Example: placement-worker policy strategy=binpack timeout=10m --cell eu
    """
    from placement_worker.wire.encode import to_wire

    limit = seconds(wait_timeout, "--wait-timeout")
    try:
        update = PolicyUpdate(cell, None, policy_changes(changes or (), flag=""), reset)
    except SetupError as error:
        fail(printable(str(error)))
    with reporting_file_errors():
        view = look(connection, cell)
        if view.state.is_unused:
            warn(missing_cell(connection, cell) + (" It is made now." if changes else " These are the defaults."))
        if changes or reset:
            events = [Outgoing(msgspec.json.encode(to_wire(update)), "the policy", {})]
            check(events, as_json)
            send_and_wait(connection, events, limit, as_json)
            view = look(connection, cell)
        found = view.policy()
        if as_json:
            say_json([found])
            return
        current, built_in = view.state.policy.current, Policy()

        def source(name: str) -> str:
            is_built_in = getattr(current, name) == getattr(built_in, name)
            return "this cell" if name in found.set_in_cell else "built in" if is_built_in else "the worker"

        rows = [(name, source(name), _text(value)) for name, value in found.policy.items()]
        say_table(("field", "set by", "value"), rows)


def _text(value: object) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()
