"""Progress and the summary, on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from placement_worker.simulate import summary_rows
from placement_worker.simulate.figures import counted, rough_duration
from placement_worker.simulate.summary import Summary
from placement_worker.simulate.summary_rows import Rows
from placement_worker.simulate.user_text import for_terminal

_SHOWN_REASONS = 10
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
    console, end = Console(stderr=True, highlight=False), summary.duration
    console.print(f"Simulated {rough_duration(end)} with {summary_rows.strategies(summary)}", style="bold")
    _print_table(console, summary_rows.outcome_rows(summary))
    _print_table(console, summary_rows.wait_rows(summary))
    reasons = summary.reasons.most_common()
    rows = [(reason, f"{count:,}") for reason, count in reasons[:_SHOWN_REASONS]]
    _print_table(console, [("Why tasks waited", "Tasks"), *rows])
    if rest := reasons[_SHOWN_REASONS:]:
        tasks = counted(sum(count for _, count in rest), "task")
        console.print(f"And {counted(len(rest), 'more reason')}, for {tasks}. --report lists them all.")
    _print_table(console, summary_rows.resource_rows(summary, summary.usage.shares()))
    if (queues := summary.queues) is not None:
        names = summary.busiest_queues()
        shown = names[:_SHOWN_QUEUES]
        _print_table(console, summary_rows.queue_rows(queues, shown))
        _print_table(console, summary_rows.queue_wait_rows(queues, shown, end))
        _print_table(console, summary_rows.queue_use_rows(queues, shown, end))
        if len(names) > len(shown):
            console.print(f"\nThese are the {len(shown)} busiest of {len(names):,} queues. --report lists them all.")


def _print_table(console: Console, rows: Rows) -> None:
    header, *body = rows
    if not body:
        return
    table = Table(*header, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, column in enumerate(table.columns):
        column.overflow = "fold"  # names often differ only at their ends
        column.justify = "right" if index and header[index] not in ("Outcome", "Resource") else "left"
    for row in body:
        table.add_row(*(Text(for_terminal(cell)) for cell in row))
    console.print()
    console.print(table)
