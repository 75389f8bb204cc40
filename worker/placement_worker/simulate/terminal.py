"""Progress and the summary, on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from placement_worker.events.values import show
from placement_worker.simulate.queue_tables import use_rows, wait_rows
from placement_worker.simulate.summary import Rows, Summary, rough_duration

_SHOWN_REASONS = 5
_SHOWN_QUEUES = 10


@contextmanager
def progress_bar(total: int) -> Iterator[Callable[[str, int], None]]:
    """Gives a function that takes what is being done, and how many of the events are through."""
    columns = (TextColumn("{task.description}"), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    console = Console(stderr=True)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False, refresh_per_second=4) as progress:
        task = progress.add_task("", total=total)
        yield lambda doing, done: progress.update(task, description=doing, completed=done)


def print_summary(summary: Summary) -> None:
    console = Console(stderr=True, highlight=False)
    console.print(f"Simulated {rough_duration(summary.duration)}", style="bold")
    reasons: Rows = [(reason, f"{count:,}") for reason, count in summary.reasons.most_common(_SHOWN_REASONS)]
    queues, names = summary.queues, summary.busiest_queues()
    shown = names[:_SHOWN_QUEUES]
    for header, *rows in (
        summary.outcome_rows(),
        summary.wait_rows(),
        [("Why tasks waited", "Tasks"), *reasons],
        summary.resource_rows(),
        *(() if queues is None else (wait_rows(queues, shown), use_rows(summary, queues, shown))),
    ):
        if rows:
            table = Table(*header, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
            for column in table.columns[1:]:
                column.justify = "right"
            if header[0] == "Queue":
                table.columns[0].overflow = "fold"  # the names differ at their ends
            for row in rows:
                table.add_row(*(Text(cell if cell.isprintable() else show(cell)) for cell in row))
            console.print()
            console.print(table)
    if len(names) > len(shown):
        console.print(f"\nThese are the {len(shown)} busiest of {len(names):,} queues. --report lists them all.")
