"""One self-contained HTML page about a simulation: no script and no outside assets."""

from html import escape
from importlib.resources import files
from string import Template

from placement_worker.events.values import show
from placement_worker.simulate.plots import bar_plot, step_plot
from placement_worker.simulate.summary import Rows, Summary, rough_duration

_PLOTTED_RESOURCES = 6  # as many as the page has colours
_SHOWN_REASONS = 10


def render_report(summary: Summary, inputs: list[str], strategy: str | None) -> str:
    samples, resources = summary.samples, summary.resources()[:_PLOTTED_RESOURCES]
    times = [sample.at for sample in samples]
    use = [[sample.percent(name) for sample in samples] for name in resources]
    queue = [length for sample in samples for length in (sample.most_waiting, sample.waiting)]
    reasons: Rows = [("Reason", "Tasks", "For example", "Its explanation")]
    for reason, count in summary.reasons.most_common(_SHOWN_REASONS):
        reasons.append((reason, f"{count:,}", summary.examples[reason].task, summary.examples[reason].message))
    return Template(files(__package__).joinpath("report.html").read_text(encoding="utf-8")).substitute(
        inputs=_text(", ".join(inputs)),
        strategy=_text(strategy or "as the policy says"),
        duration=rough_duration(summary.duration),
        outcomes="".join(f"<li><b>{count}</b>{_text(name)}</li>" for name, count in summary.outcome_rows()[1:]),
        legend="".join(f'<li><i class="s{index}"></i>{_text(name)}</li>' for index, name in enumerate(resources)),
        use_plot=step_plot("Use of each resource over time", times, use, 100, "%"),
        resources=_table(summary.resource_rows(), "No node listed a resource."),
        queue_plot=step_plot("Waiting tasks over time", sorted(times * 2), [queue], 1, ""),
        wait_plot=bar_plot("Placed tasks by how long they waited", summary.wait_histogram()),
        waits=_table(summary.wait_rows(), ""),
        reasons=_table(reasons, "No task waited."),
    )


def _text(text: str) -> str:
    return escape(text if text.isprintable() else show(text))


def _table(rows: Rows, if_empty: str) -> str:
    header, *body = rows
    if not body:
        return f"<p>{if_empty}</p>"
    lines = ["".join(f"<th>{_text(cell)}</th>" for cell in header)]
    lines += ["".join(f"<td>{_text(cell)}</td>" for cell in row) for row in body]
    return "<table>" + "".join(f"<tr>{line}</tr>" for line in lines) + "</table>"
