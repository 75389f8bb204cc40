"""The report's sections on queues."""

from collections.abc import Mapping, Sequence

from placement_worker.events.model import SECOND
from placement_worker.simulate.markup import COLOURS, as_text, legend, table
from placement_worker.simulate.plots import Line, line_plot, steps
from placement_worker.simulate.queue_summary import QueueSummary
from placement_worker.simulate.summary import Summary
from placement_worker.simulate.summary_rows import queue_rows, queue_use_rows, queue_wait_rows

_WAIT_UNITS = (("d", 86_400 * SECOND), ("h", 3600 * SECOND), ("m", 60 * SECOND))


def queue_sections(summary: Summary, queues: QueueSummary, resources: Sequence[str], left_out: str) -> str:
    """`resources` are those to plot, and `left_out` tells of the others."""
    names, end = summary.busiest_queues(), summary.duration
    histories = {name: queues.by_name[name] for name in names}
    parts = ["<h2>Use by queue</h2>", f"<p>The share of all capacity that each queue's own tasks hold.{left_out}</p>"]
    for resource in resources:
        whole = summary.usage.capacity[resource]
        uses = {name: each.use[resource] for name, each in histories.items() if resource in each.use}
        lines = {name: steps(use.percent_of(whole), end) for name, use in uses.items()}
        parts.append(_plot(f"Use of {resource} by queue", lines, names, end, "%"))
    waited = {name: each.waits for name, each in histories.items() if each.waits.length.peak}
    lengths = {name: steps(waits.length, end) for name, waits in waited.items()}
    ages = {name: waits.longest(end) for name, waits in waited.items()}
    longest = max(map(_peak, ages.values()), default=0)
    unit, size = next((unit for unit in _WAIT_UNITS if longest >= 3 * unit[1]), ("s", SECOND))
    scaled = {name: [(time, age / size) for time, age in line] for name, line in ages.items()}
    parts += [
        table("queue-use", queue_use_rows(queues, names, end), "No queue used anything."),
        "<h2>Waits by queue</h2>",
        _plot("Waiting tasks by queue", lengths, names, end),
        _plot("The longest wait by queue", scaled, names, end, unit),
        "<h3>Tasks by queue</h3>",
        table("queues", queue_rows(queues, names), "No task was decided on."),
        "<h3>How long each queue's tasks waited</h3>",
        table("queue-waits", queue_wait_rows(queues, names, end), "None waited."),
    ]
    return "\n\n" + "\n".join(parts)


def _plot(title: str, lines: Mapping[str, Line], names: Sequence[str], end: int, unit: str = "") -> str:
    """Each plot picks its own queues: one that starves uses nothing, but has the longest wait."""
    if not lines:
        return ""
    shown, some = names, ""  # while there are colours for all, a queue has the same one in every plot
    if len(names) > COLOURS:
        highest = sorted(lines, key=lambda name: -_peak(lines[name]))[:COLOURS]
        shown, some = [name for name in lines if name in highest], "<p>The other queues stay at 0.</p>"
    if len(lines) > COLOURS:
        some = f"<p>The {COLOURS} of {len(names):,} queues with the highest peaks. The tables list them all.</p>"
    plot = line_plot(title, [lines.get(name, [(0, 0)]) for name in shown], end, unit)
    return f"<h3>{as_text(title)}</h3>{some}{legend(shown)}{plot}"


def _peak(line: Line) -> float:
    return max(value for _, value in line)
