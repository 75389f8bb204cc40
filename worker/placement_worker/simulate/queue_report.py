"""The report's sections on queues."""

from collections.abc import Sequence

from placement_worker.events.model import SECOND
from placement_worker.simulate.markup import COLOURS, as_text, legend, table
from placement_worker.simulate.plots import step_plot
from placement_worker.simulate.queue_summary import QueueHistory, QueueSummary
from placement_worker.simulate.queue_tables import use_rows, wait_rows
from placement_worker.simulate.summary import Summary

_PLOTTED_RESOURCES = 3
_WAIT_STEPS = 400  # a wait grows between samples too
_WAIT_UNITS = (("h", 3600 * SECOND), ("m", 60 * SECOND))


def queue_sections(summary: Summary, queues: QueueSummary) -> str:
    names, samples = summary.busiest_queues(), summary.samples
    plotted = [queues.by_name[name] for name in names[:COLOURS]]
    times = [sample.at for sample in samples]
    key = f'<ul style="overflow-wrap: anywhere">{legend(names[:COLOURS])}</ul>'
    some = f" The plots have the {COLOURS} busiest of {len(names):,} queues." if len(names) > COLOURS else ""
    parts = ["<h2>Use by queue</h2>", f"<p>The share of all capacity that each queue's own tasks hold.{some}</p>", key]
    in_use = [name for name in summary.resources() if any(history.peak(name) for history in plotted)]
    for resource in in_use[:_PLOTTED_RESOURCES]:
        lines = [[each.percent(resource, history.at(each.at).use) for each in samples] for history in plotted]
        parts += [f"<p>{as_text(resource)}</p>", step_plot("Use by queue over time", times, lines, 100, "%")]
    lengths = [[history.at(time).waiting for time in times] for history in plotted]
    parts += [
        table(use_rows(summary, queues, names), "No queue used anything."),
        *("<h2>Waits by queue</h2>", "<p>Tasks that are waiting.</p>", key),
        step_plot("Waiting tasks by queue over time", times, lengths, 1, ""),
        "<p>How long the oldest of them has waited.</p>",
        _longest_waits(plotted, times),
        f'<div style="overflow-x: auto">{table(wait_rows(queues, names), "No task was decided on.")}</div>',
    ]
    return "\n\n" + "\n".join(parts)


def _longest_waits(plotted: Sequence[QueueHistory], sampled: Sequence[int]) -> str:
    grid = (sampled[-1] * step // _WAIT_STEPS for step in range(_WAIT_STEPS))
    times = sorted({*sampled, *grid, *(time - 1 for time in sampled if time)})  # a wait peaks just before it ends
    waits = [[0 if (since := each.at(time).oldest) is None else time - since for time in times] for each in plotted]
    longest = max(map(max, waits), default=0)
    unit, size = next((unit for unit in _WAIT_UNITS if longest >= 5 * unit[1]), ("s", SECOND))
    lines = [[wait / size for wait in line] for line in waits]
    return step_plot("The longest wait by queue over time", times, lines, 1, unit)
