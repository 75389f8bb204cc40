"""What a simulation's summary says, as rows for the terminal and the report. The first row is the header."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import TypeAlias

from placement_worker.events.decisions import TaskAdopted, TaskAssigned, TaskMove, TaskReleased, TaskUpdated
from placement_worker.simulate.figures import counted, rough_amount, rough_duration, rough_percent
from placement_worker.simulate.queue_summary import QueueSummary
from placement_worker.simulate.series import Series
from placement_worker.simulate.summary import Summary
from placement_worker.simulate.waits import Waits

Rows: TypeAlias = list[tuple[str, ...]]

_WAIT_HEADER = ("Outcome", "Tasks", "Median wait", "95th percentile", "Longest")


def strategies(summary: Summary) -> str:
    used = summary.strategies.most_common()
    if len(used) == 1:
        return f"the {used[0][0]} strategy"
    return "the strategies " + " and ".join(f"{name} ({counted(count, 'task')})" for name, count in used)


def outcome_rows(summary: Summary) -> Rows:
    counts = {
        "adopted": summary.counts[TaskAdopted],
        **{f"failed: {reason}": count for reason, count in summary.failed.most_common()},
        **{f"evicted: {reason}": count for reason, count in summary.evicted.most_common()},
        "updated": summary.counts[TaskUpdated],
        "moves advised": summary.counts[TaskMove],
        "released": summary.counts[TaskReleased],
        "still waiting": len(summary.waits.waiting),
        "most waiting at once": int(summary.waits.length.peak),
        "nodes fell silent": summary.statuses["silent"],
        "nodes were lost": summary.statuses["lost"],
        "nodes came back": summary.statuses["alive"],
        "nodes were drained": summary.statuses["drained"],
        "rejected events": summary.rejected,
    }
    placed = ("placed", f"{summary.counts[TaskAssigned]:,}")
    return [("Outcome", "Count"), placed, *((name, f"{count:,}") for name, count in counts.items() if count)]


def resource_rows(summary: Summary, shares: dict[str, Series]) -> Rows:
    rows: Rows = [("Resource", "Used at the end", "Capacity", "At the end", "Peak")]
    for name, share in shares.items():
        amounts = (rough_amount(name, each[name].last) for each in (summary.usage.used, summary.usage.capacity))
        rows.append((name, *amounts, rough_percent(share.last), rough_percent(share.peak)))
    return rows


def wait_rows(summary: Summary) -> Rows:
    return [_WAIT_HEADER, *_waits(summary.waits, summary.duration)]


def queue_rows(queues: QueueSummary, names: Sequence[str]) -> Rows:
    rows: Rows = [("Queue", "Placed", "Failed", "Reclaimed", "Still waiting", "Most waiting")]
    for name in names:
        history = queues.by_name[name]
        waits = history.waits
        counts = len(waits.placed), len(waits.failed), history.reclaimed, len(waits.waiting), int(waits.length.peak)
        rows.append((name, *(f"{count:,}" for count in counts)))
    return rows


def queue_wait_rows(queues: QueueSummary, names: Sequence[str], end: int) -> Rows:
    rows = [(name, *row) for name in names for row in _waits(queues.by_name[name].waits, end)]
    return [("Queue", *_WAIT_HEADER), *rows]


def queue_use_rows(queues: QueueSummary, names: Sequence[str], end: int) -> Rows:
    rows: Rows = [("Queue", "Resource", "Mean use", "Peak", "At the end")]
    for name in names:
        for resource, use in sorted(queues.by_name[name].use.items()):
            amounts = use.mean(end), use.peak, use.last
            rows.append((name, resource, *(rough_amount(resource, amount) for amount in amounts)))
    return rows


def _waits(waits: Waits, end: int) -> Iterator[tuple[str, ...]]:
    """Those that never waited have a row of their own, or they would hide the rest."""
    for outcome, each in waits.by_outcome(end).items():
        if outcome != "still waiting":
            if at_once := bisect_right(each, 0):
                yield f"{outcome} at once", f"{at_once:,}", "", "", ""
            outcome, each = f"{outcome} after a wait", each[at_once:]
        if each:
            figures = (rough_duration(each[(len(each) * percent - 1) // 100]) for percent in (50, 95, 100))
            yield outcome, f"{len(each):,}", *figures
