"""A plan for people and for scripts, and its progress."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from placement_worker.cli.printing import attempt_name, in_words, say, say_table
from placement_worker.planning.result import PlanResult, Progress

_FIELDS = {
    "fit": ("assigned", "evicted", "waiting"),
    "rebalance": ("moves",),
    "consolidate": ("moves", "frees"),
    "make-room": ("moves", "admits"),
    "scale-up": ("add", "admits"),
    "scale-down": ("stop", "frees"),
}
_SHOWN = 20  # of the lists that nobody acts on line by line
_QUIET_SECONDS = 0.5


def as_object(result: PlanResult) -> dict[str, object]:
    return {name: getattr(result, name) for name in ("goal", "summary", *_FIELDS[result.goal], "blocked")}


def say_plan(result: PlanResult) -> None:
    say(result.summary, bold=True)
    if decisions := (*result.evicted, *result.assigned, *result.waiting):
        say()
        for decision in decisions:
            say(in_words(decision))
    for header, rows in (
        (("task", "from", "to"), [(attempt_name(it.task, it.attempt), it.source, it.to) for it in result.moves]),
        (("kind", "add"), list(result.add.items())),
        (("stop",), [(attempt_name(each.task, each.attempt),) for each in result.stop]),
    ):
        if rows:
            say()
            say_table(header, rows)
    admits = [attempt_name(each.task, each.attempt) for each in result.admits]
    for title, names in (("Empties", result.frees), ("Admits", admits)):
        if names:
            say()
            say(f"{title}: {', '.join(names[:_SHOWN])}{_more(len(names), ', and')}")
    if result.blocked:
        say()
        say("Blocked:", bold=True)
        for each in result.blocked[:_SHOWN]:
            say(f"  {each.task or each.node}: {each.message}")
        if len(result.blocked) > _SHOWN:
            say(_more(len(result.blocked), "  And"))


def _more(count: int, lead: str) -> str:
    return f"{lead} {count - _SHOWN:,} more. --json lists them all." if count > _SHOWN else ""


@contextmanager
def progress_line() -> Iterator[Progress]:
    """A bar on standard error, if that is a terminal and the plan takes a while."""
    if not sys.stderr.isatty():
        yield lambda doing, done, total: None
        return
    from rich import progress
    from rich.console import Console

    columns = progress.TextColumn("{task.description}"), progress.BarColumn(), progress.TimeElapsedColumn()
    bar = progress.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    line, shows_at = bar.add_task("", total=None), time.monotonic() + _QUIET_SECONDS
    with ExitStack() as stack:

        def show(doing: str, done: int, total: int) -> None:
            bar.update(line, description=doing, completed=done if total else 0, total=total or 1)
            if not bar.live.is_started and time.monotonic() > shows_at:
                stack.enter_context(bar)

        yield show
