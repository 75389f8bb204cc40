"""`placement-worker import swf`."""

from itertools import chain
from typing import Annotated, Any

import typer

from placement_worker.cli.operating import checked_name
from placement_worker.cli.printing import say_json
from placement_worker.cli.streams import reporting_file_errors


def _number(text: str, least: int = 1, most: int = 10**9) -> Any:
    return typer.Option(metavar="N", min=least, max=most, help=text)


def import_swf(
    file: Annotated[str, typer.Argument(metavar="FILE", help="The log, compressed or not. - is standard input.")],
    nodes: Annotated[bool, typer.Option("--nodes", help="Also write nodes, as the log's header has them.")] = False,
    processors: Annotated[int | None, _number("The cluster's CPUs, in place of MaxProcs. Implies --nodes.")] = None,
    node_cpus: Annotated[
        int | None, _number("A node's CPUs, in place of MaxProcs / MaxNodes. Implies --nodes.")
    ] = None,
    task_cpus: Annotated[int, _number("The CPUs of each member of a gang. More makes fewer events.")] = 1,
    from_day: Annotated[int, _number("Start at this day of the log.", least=0)] = 0,
    days: Annotated[int, _number("Take the jobs of so many days.", most=365)] = 365,
    cell: Annotated[
        str | None, typer.Option(metavar="NAME", help="Put every event in this cell.", callback=checked_name)
    ] = None,
) -> None:
    """Turn a batch log in the Standard Workload Format into events, with a gang for each job.

    Jobs that are left out are counted on standard error.

    Exits with 0, or with 2 and no events if anything is wrong.

    Example: placement-worker import swf log.swf --nodes --days 7 | placement-worker simulate - --report log.html
    """
    from placement_worker.importers import swf_events
    from placement_worker.importers.swf_log import read_log

    with_nodes = bool(nodes or processors or node_cpus)
    options = swf_events.Options(with_nodes, processors, node_cpus, task_cpus, from_day, days, cell)
    with reporting_file_errors():
        imported = swf_events.import_swf(read_log(file), options)
        say_json(chain.from_iterable(imported.batches))
    typer.echo("\n".join(imported.notes), err=True)
