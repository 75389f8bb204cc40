"""`placement-worker status`."""

from typing import TYPE_CHECKING, TypeAlias

from msgspec import structs

from placement_worker.cli.connection import with_settings
from placement_worker.cli.operating import AnyCell, AsJson, load, present, talk
from placement_worker.cli.printing import say, say_json, say_table, used
from placement_worker.cli.streams import reporting_file_errors
from placement_worker.kafka.settings import ConnectionWithPolicy

if TYPE_CHECKING:
    from placement_worker.engine.query.facts import CellInfo, WaitingGroup
    from placement_worker.engine.query.view import CellView

_Status: TypeAlias = "tuple[CellInfo, list[WaitingGroup]]"
_KINDS_EXPLAINED = 2000  # far more than a worker can spare the time for


@with_settings
def status(connection: ConnectionWithPolicy, cell: AnyCell = None, as_json: AsJson = False) -> None:
    """Show each cell's nodes, tasks and use, and why tasks wait. It works while the workers are down.

    Example: placement-worker status --cell eu
    """
    cells = talk(_all_cells(connection)) if cell is None else [_status(*load(connection, cell))]
    with reporting_file_errors():
        if as_json:
            say_json(structs.asdict(summary) | {"reasons": groups} for summary, groups in cells)
        elif cells:
            _print(cells)
        else:
            say("No cell has a node or a task yet.")


async def _all_cells(connection: ConnectionWithPolicy) -> list[_Status]:
    from placement_worker.engine.query.view import CellView
    from placement_worker.kafka.state_reader import load_shards

    found = []
    async for engine in load_shards(connection):
        found += [
            _status(CellView(cell), present(engine)) for cell in engine.cells.values() if not cell.state.is_unused
        ]
    return sorted(found, key=lambda each: each[0].cell)


def _status(view: "CellView", now: int) -> _Status:
    summary = view.summary()
    return summary, view.waiting_groups(now, most_seen=summary.waiting + summary.placed, most_kinds=_KINDS_EXPLAINED)


def _print(cells: list[_Status]) -> None:
    health = ("silent", "lost") if any(cell.silent or cell.lost for cell, _ in cells) else ()
    moves = ("draining", "disrupted") if any(cell.draining or cell.disrupted for cell, _ in cells) else ()
    say_table(
        ("cell", "strategy", "ready", "cordoned", "down", *health, *moves, "placed", "waiting", "stopping", "seq"),
        [
            (
                *(cell.cell, cell.strategy, *cell.node_states.values()),
                *((cell.silent, cell.lost) if health else ()),
                *((cell.draining, cell.disrupted) if moves else ()),
                *(cell.placed, cell.waiting, cell.stopping, cell.seq),
            )
            for cell, _ in cells
        ],
    )
    resources = [
        (cell.cell, name, used(name, use), f"{use.used / use.capacity:.0%}" if use.capacity else None)
        for cell, _ in cells
        for name, use in cell.resources.items()
    ]
    reasons = [(cell.cell, g.tasks, g.title, g.example, g.message) for cell, groups in cells for g in groups]
    for header, rows in (
        (("cell", "resource", "used", "share"), resources),
        (("cell", "waiting", "reason", "example", "why"), reasons),
    ):
        if rows:
            say()
            say_table(header, rows)
