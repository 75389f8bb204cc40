"""`placement-worker simulate`."""

import gc
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Annotated

import typer

from placement_worker.cli.connection import policy_changes
from placement_worker.cli.errors import fail
from placement_worker.cli.import_hint import hinting_at_import
from placement_worker.cli.printing import printable
from placement_worker.cli.streams import EventFiles, reporting_file_errors
from placement_worker.events.model import Strategy
from placement_worker.kafka.errors import SetupError

_LONG_INPUT_EVENTS = 5000
_EVENT_SUFFIXES = (".jsonl", ".ndjson", ".json", ".yaml", ".yml", ".gz")


def simulate(
    files: EventFiles,
    strategy: Annotated[
        Strategy | None, typer.Option(help="Use this in place of every cell's policy.", case_sensitive=False)
    ] = None,
    policy: Annotated[
        list[str] | None,
        typer.Option(metavar="FIELD=VALUE", help="Use this in place of that field of every cell's policy. Repeatable."),
    ] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", dir_okay=False, help="Write a page with plots of the run.")
    ] = None,
    summary: Annotated[
        bool | None, typer.Option(help="End with a summary on standard error. By default, if that is a terminal.")
    ] = None,
) -> None:
    """Run the engine on files of events, with a virtual clock and no broker.

    Output events go to standard output as JSON Lines. The same input gives the same bytes.

    Exits with 0, with 1 if any event was rejected, and with 2 if it could not run.

    Example: placement-worker simulate cluster.yaml tasks.jsonl --strategy binpack --report binpack.html
    """
    import msgspec

    from placement_worker.simulate.queue_summary import QueueSummary
    from placement_worker.simulate.simulation import Simulation
    from placement_worker.simulate.summary import Summary
    from placement_worker.simulate.timeline import Timeline

    if report and report.suffix in _EVENT_SUFFIXES:
        raise typer.BadParameter(f"{report} looks like a file of events; name an .html file", param_hint="--report")
    try:
        fields = policy_changes(policy or ())
    except SetupError as error:
        fail(printable(str(error)))
    show_summary = sys.stderr.isatty() if summary is None else summary
    with hinting_at_import() as reader, _crashing_with_2(), reporting_file_errors(), seldom_collecting():
        inputs = [reader.read(file) for file in files]
        if report:
            report.touch()  # a wrong path should fail before a long run
        with _progress(sum(len(file.records) for file in inputs)) as show_progress:
            timeline = Timeline(inputs, lambda done: show_progress("Reading", done))
            is_watched = show_summary or report
            tally = Summary(QueueSummary.if_named(timeline.events) if is_watched else None)
            simulation = Simulation(timeline, strategy, tally if is_watched else None, fields)
            encode, write = msgspec.json.Encoder().encode_lines, sys.stdout.buffer.write
            for chunk in simulation.run():
                write(encode(chunk))
                show_progress("Placing", simulation.progress)
        sys.stdout.flush()
        if report:
            from placement_worker.simulate.report import render_report

            report.write_text(render_report(tally, [file.name for file in inputs]), encoding="utf-8")
    if show_summary:
        from placement_worker.simulate.terminal import print_summary

        print_summary(tally)
    raise typer.Exit(1 if simulation.rejected else 0)


def _progress(events: int) -> AbstractContextManager[Callable[[str, int], None]]:
    # Output that scrolls by on the same terminal shows progress already, and would tear the bar.
    if events < _LONG_INPUT_EVENTS or not sys.stderr.isatty() or sys.stdout.isatty():
        return nullcontext(lambda doing, done: None)
    from placement_worker.simulate.terminal import progress_bar

    return progress_bar(events)


@contextmanager
def _crashing_with_2() -> Iterator[None]:
    """Python's own status for a crash is 1, which here would mean that the output is complete."""
    try:
        yield
    except typer.Exit:
        raise
    except Exception:
        traceback.print_exc()
        raise typer.Exit(2) from None


@contextmanager
def seldom_collecting() -> Iterator[None]:
    """Nearly all that a simulation allocates stays alive, so frequent searches for garbage only cost time."""
    thresholds = gc.get_threshold()
    gc.set_threshold(500_000, 10, 10)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
