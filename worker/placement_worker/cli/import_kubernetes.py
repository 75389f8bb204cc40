"""`placement-worker import kubernetes`."""

import sys
from typing import Annotated, TypeAlias

import typer

from placement_worker.cli.operating import checked_name
from placement_worker.cli.printing import printable
from placement_worker.cli.streams import reporting_file_errors

SchedulerName: TypeAlias = Annotated[
    str, typer.Option(metavar="NAME", help="The schedulerName of the pods that are ours.", callback=checked_name)
]
QueueByNamespace: TypeAlias = Annotated[
    bool, typer.Option("--queue-by-namespace", help="A pod's queue is its namespace, whatever its label says.")
]


def kubernetes(
    files: Annotated[
        list[str],
        typer.Argument(metavar="FILE", help="kubectl's JSON or YAML, or manifests. - is standard input."),
    ],
    cell: Annotated[
        str | None, typer.Option(metavar="NAME", help="The cell of the events.", callback=checked_name)
    ] = None,
    scheduler_name: SchedulerName = "placement-worker",
    queue_by_namespace: QueueByNamespace = False,
    fold_daemons: Annotated[
        bool,
        typer.Option(
            "--fold-daemons", help="Take DaemonSet and static pods off their node's capacity, so plans can empty it."
        ),
    ] = False,
) -> None:
    """Turn nodes, pods and workloads into events. Every pending pod becomes a request, whatever its scheduler.

    Exits with 0, or with 2 and no events if a file or an object can't be read.

    Example: kubectl get nodes,pods,namespaces,pv,pvc -A -o json | placement-worker import kubernetes -
    """
    import msgspec

    from placement_worker.importers.kubernetes.documents import read_documents
    from placement_worker.importers.kubernetes.events import Import
    from placement_worker.kubernetes.pods import Translator

    with reporting_file_errors():
        found = Import(read_documents(files), Translator(scheduler_name, queue_by_namespace, cell), fold_daemons)
        sys.stdout.buffer.write(msgspec.json.Encoder().encode_lines(found.events()))
        for note in found.notes:
            typer.echo(printable(note), err=True)
