"""`placement-worker kube`: the bridge as a process."""

import logging
import re
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Literal

import typer

from placement_worker.cli.connection import with_settings
from placement_worker.cli.errors import fail
from placement_worker.cli.import_kubernetes import QueueByNamespace, SchedulerName
from placement_worker.cli.operating import Cell, seconds
from placement_worker.cli.run import tune_garbage_collector
from placement_worker.cli.serving import serve_until_stopped
from placement_worker.events.limits import MAX_NAME_CHARS
from placement_worker.kafka.settings import Connection

log = logging.getLogger(__name__)

_DNS_NAME = re.compile(r"[a-z0-9](?:[a-z0-9.-]{0,251}[a-z0-9])?")
_ADDRESS = re.compile(r"\[?([\w.:-]+?)\]?:([0-9]{1,5})")


@with_settings
def kube(
    connection: Connection,
    kubeconfig: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            exists=True,
            dir_okay=False,
            help="Default: KUBECONFIG, the usual file, or the pod's service account.",
        ),
    ] = None,
    cell: Cell = "kubernetes",
    scheduler_name: SchedulerName = "placement-worker",
    queue_by_namespace: QueueByNamespace = False,
    lease_namespace: Annotated[
        str, typer.Option(metavar="NAME", help="Where the Lease is that picks the active bridge.")
    ] = "kube-system",
    lease_duration: Annotated[
        str, typer.Option(metavar="DURATION", help="How long a standby waits for a silent bridge.")
    ] = "12s",
    http: Annotated[str, typer.Option(metavar="HOST:PORT|off", help="Where to serve probes and metrics.")] = "off",
    log_level: Annotated[Literal["debug", "info", "warning", "error"], typer.Option(case_sensitive=False)] = "info",
) -> None:
    """Schedule a Kubernetes cluster: send its nodes and pods to a cell, and bind pods as the decisions say.

    The cell is the bridge's alone: it removes whatever the cluster doesn't have.

    Example: placement-worker kube --bootstrap-servers kafka-1:9092 --kubeconfig ~/.kube/config
    """
    for flag, name in (("--scheduler-name", scheduler_name), ("--lease-namespace", lease_namespace)):
        if not _DNS_NAME.fullmatch(name):
            fail(f"{flag} is {name!r}: expected lower-case letters, digits, dashes and dots")
    if len(cell) > MAX_NAME_CHARS:
        fail(f"--cell is past the limit of {MAX_NAME_CHARS} characters")
    lease_seconds = seconds(lease_duration, "--lease-duration") or 0
    if not 1 <= lease_seconds <= 3600:
        fail("--lease-duration: expected a duration from 1s to 1h")
    address = _address(http)
    if find_spec("kubernetes_asyncio") is None:
        fail("the bridge needs the extra `kubernetes`: in the project's folder, run pip install '.[kubernetes]'")

    async def service() -> None:
        from placement_worker.bridge.service import Options, serve

        tune_garbage_collector()
        options = Options(kubeconfig, cell, scheduler_name, queue_by_namespace, lease_namespace, lease_seconds, address)
        await serve(connection, options)

    serve_until_stopped(service, log, log_level)


def _address(text: str) -> tuple[str, int] | None:
    if text.lower() == "off":
        return None
    if not (match := _ADDRESS.fullmatch(text)) or int(match[2]) > 65535:
        fail(f"--http is {text!r}: expected HOST:PORT or off")
    return match[1], int(match[2])
