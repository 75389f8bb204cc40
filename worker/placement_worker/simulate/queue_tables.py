"""What a simulation says about its queues, as rows for the terminal and the report."""

from collections.abc import Sequence

from placement_worker.simulate.queue_summary import QueueSummary
from placement_worker.simulate.summary import Rows, Summary, rough_amount, rough_duration


def wait_rows(queues: QueueSummary, names: Sequence[str]) -> Rows:
    """The waits are of all its placed tasks, so that a queue that seldom waits shows as such."""
    rows: Rows = [("Queue", "Placed", "Failed", "Reclaimed", "Waiting", "Median wait", "95th", "Longest")]
    for name in names:
        history = queues.by_name[name]
        waits = [0] * (history.placed - len(history.waits)) + sorted(history.waits)
        figures = [rough_duration(waits[(len(waits) * part - 1) // 100]) if waits else "-" for part in (50, 95, 100)]
        counts = history.placed, history.failed, history.reclaimed, len(history.waiting)
        rows.append((name, *(f"{count:,}" for count in counts), *figures))
    return rows


def use_rows(summary: Summary, queues: QueueSummary, names: Sequence[str]) -> Rows:
    rows: Rows = [("Queue", "Resource", "Mean use", "Peak", "At the end")]
    resources, end = summary.resources(), summary.duration
    for name in names:
        history = queues.by_name[name]
        for resource in resources:
            if peak := history.peak(resource):
                amounts = history.mean(resource, end), peak, history.at(end).use.get(resource, 0)
                rows.append((name, resource, *(rough_amount(resource, amount) for amount in amounts)))
    return rows
