"""`placement-worker submit`."""

import secrets
from typing import Annotated, Any, TypeAlias

import msgspec
import typer

from placement_worker.cli import request_flags
from placement_worker.cli.connection import with_settings
from placement_worker.cli.errors import fail
from placement_worker.cli.import_hint import Inputs, hinting_at_import
from placement_worker.cli.operating import AsJson, checked_name, seconds
from placement_worker.cli.printing import say, say_json
from placement_worker.cli.sending import Outgoing, check, send, send_and_wait
from placement_worker.cli.streams import reporting_file_errors
from placement_worker.kafka.settings import Connection


def _part(metavar: str, text: str, *names: str, **options: Any) -> Any:
    panel = "A request, in place of files"
    return typer.Option(*names, metavar=metavar, help=text, rich_help_panel=panel, show_default=False, **options)


Texts: TypeAlias = list[str] | None


@with_settings
def submit(
    connection: Connection,
    files: Annotated[
        Texts, typer.Argument(metavar="FILE", help="Events, in any form that simulate reads. - is standard input.")
    ] = None,
    cell: Annotated[
        str | None, typer.Option(metavar="NAME", help="Send every event to this cell.", callback=checked_name)
    ] = None,
    wait: Annotated[bool, typer.Option("--wait", help="Wait for the answers, and print them.")] = False,
    wait_timeout: Annotated[
        str, typer.Option(metavar="DURATION", help="How long --wait waits. 0 is for ever.")
    ] = "10m",
    as_json: AsJson = False,
    task: Annotated[str | None, _part("ID", "Its id. By default one is made up.")] = None,
    count: Annotated[int | None, _part("N", "Ask for N tasks, ID-0 and on.", min=1, max=1_000_000)] = None,
    attempt: Annotated[int | None, _part("N", "Raise it to run or change a task again.")] = None,
    job: Annotated[str | None, _part("NAME", "The job that it belongs to.")] = None,
    queue: Annotated[str | None, _part("NAME", "The queue that it counts towards, such as ml/train.")] = None,
    cpu: Annotated[str | None, _part("QUANTITY", "Cores, such as 2 or 500m.")] = None,
    memory: Annotated[str | None, _part("QUANTITY", "Bytes, such as 4Gi.")] = None,
    gpu: Annotated[str | None, _part("QUANTITY", "Whole devices, or a share of one.")] = None,
    resource: Annotated[Texts, _part("NAME=QUANTITY", "Any other resource. Repeatable.")] = None,
    constraint: Annotated[Texts, _part("TEST", "Such as disk==ssd or 'rack in r1,r2'. Repeatable.")] = None,
    label: Annotated[Texts, _part("KEY=VALUE", "A label that other tasks' rules can match. Repeatable.")] = None,
    toleration: Annotated[Texts, _part("TAINT", "A taint that it accepts. Repeatable.")] = None,
    skew: Annotated[Texts, _part("ATTRIBUTE=MAX", "Keep the job even: zone, or zone=2. Repeatable.")] = None,
    priority: Annotated[int | None, _part("N", "Higher goes first.")] = None,
    timeout: Annotated[str | None, _part("DURATION", "How long it may wait for a node.")] = None,
    max_runtime: Annotated[str | None, _part("DURATION", "It is evicted this long after it is placed.")] = None,
    preemptible: Annotated[bool | None, _part("", "It may be evicted, so it may borrow.", "--preemptible")] = None,
    preempts: Annotated[bool | None, _part("", "Whether it may evict others.", "--preempts/--no-preempts")] = None,
    handover: Annotated[str | None, _part("ORDER", "When it replaces a task: stop_first or start_first.")] = None,
    max_disrupted: Annotated[int | None, _part("N", "Replace or move at most N of the job's group at once.")] = None,
    gang: Annotated[str | None, _part("NAME", "Place the tasks together, as this gang.")] = None,
    gang_size: Annotated[int | None, _part("N", "How many members the gang has. By default --count.")] = None,
    gang_min: Annotated[int | None, _part("N", "The gang may start with this many.")] = None,
    gang_within: Annotated[str | None, _part("ATTRIBUTE", "The gang stays on one value, such as one zone.")] = None,
    gang_compact: Annotated[str | None, _part("ATTRIBUTE", "The gang takes as few values as it can.")] = None,
    field: Annotated[Texts, _part("FIELD=VALUE", "Any other field, as JSON or text. Repeatable.", "--set")] = None,
) -> None:
    """Send files of events, or a request made from flags. If any event is invalid, none is sent.

    Exits with 0, 1 if an event was rejected or a task failed, 2 if it could not run, and 3 if --wait timed out.

    Example: placement-worker submit --task web --count 10 --cpu 2 --constraint disk==ssd --wait
    """
    limit = seconds(wait_timeout, "--wait-timeout")
    resources = _given(cpu=cpu, memory=memory, gpu=gpu) | request_flags.pairs(resource or (), "--resource")
    constraints = list(map(request_flags.constraint, constraint or ()))
    request = _given(task=task, attempt=attempt, job=job, queue=queue, priority=priority, timeout=timeout)
    request |= _given(resources=resources or None, constraints=constraints or None, preemptible=preemptible)
    request |= _given(labels=request_flags.pairs(label or (), "--label") or None, tolerations=toleration or None)
    request |= _given(skew=list(map(request_flags.skew, skew or ())) or None)
    request |= _given(handover=handover, max_disrupted=max_disrupted)
    gang_parts = _given(size=gang_size, min=gang_min, within=gang_within, compact=gang_compact)
    request |= _given(max_runtime=max_runtime, preempts=preempts, gang=request_flags.gang(gang, gang_parts, count))
    more = request_flags.fields(field or ())
    if twice := more.keys() & {*request, "type", "task", "cell"}:
        fail(f"--set {min(twice)}: that field is set by a flag of its own")
    if bool(files) == bool(request or more or count):
        fail("give either files of events, or flags such as --cpu 2 that make a request")
    with hinting_at_import() as reader, reporting_file_errors():
        events, ids = (_read(files, reader), []) if files else _make(request | more, count)
        if not events:
            fail("the input holds no events")
        if cell is not None:
            events = [event._replace(raw=_in_cell(event.raw, cell)) for event in events]
        check(events if files else events[-1:], as_json, reader.is_repeat)  # made ones differ only in their ids
        if wait:
            send_and_wait(connection, events, limit, as_json)
        else:
            send(connection, events)
        if as_json and not wait:
            say_json([{"sent": len(events), "tasks": ids} if ids else {"sent": len(events)}])
        elif ids and not wait:
            say(f"Sent {ids[0]}." if len(ids) == 1 else f"Sent {ids[0]} to {ids[-1]}.")
        elif not ids and not as_json:
            say(f"{'Applied' if wait else 'Sent'} {len(events):,} event{'s' * (len(events) != 1)}.")


def _given(**fields: object) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def _read(files: list[str], reader: Inputs) -> list[Outgoing]:
    return [
        Outgoing(raw, f"{file.name}:{file.lines[index]}", file.source(index))
        for file in map(reader.read, files)
        for index, raw in enumerate(file.records)
    ]


def _make(request: dict[str, Any], count: int | None) -> tuple[list[Outgoing], list[str]]:
    name = request.get("task", f"task-{secrets.token_hex(4)}")
    ids = [name] if count is None else [f"{name}-{index}" for index in range(count)]
    return [Outgoing.of({"type": "task.request", **request, "task": task}) for task in ids], ids


def _in_cell(raw: bytes, cell: str) -> bytes:
    try:
        return msgspec.json.encode(msgspec.json.decode(raw, type=dict[str, msgspec.Raw]) | {"cell": cell})
    except (msgspec.DecodeError, ValueError, RecursionError):
        return raw  # the check will say what is wrong with it
