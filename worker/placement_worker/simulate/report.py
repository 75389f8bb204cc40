"""One self-contained HTML page about a simulation: no script and no outside assets."""

from importlib.resources import files
from string import Template

from placement_worker.simulate.figures import counted, rough_duration, rough_percent
from placement_worker.simulate.markup import as_plain_text, as_text, table
from placement_worker.simulate.plots import line_plot, steps, wait_bars
from placement_worker.simulate.queue_report import queue_sections
from placement_worker.simulate.series import Series
from placement_worker.simulate.summary import Summary
from placement_worker.simulate.summary_rows import Rows, outcome_rows, resource_rows, strategies, wait_rows

_PLOTTED_RESOURCES = 8


def render_report(summary: Summary, inputs: list[str]) -> str:
    shares, end = summary.usage.shares(), summary.duration
    plotted = [name for name, share in shares.items() if share.peak][:_PLOTTED_RESOURCES]
    left_out = _left_out(shares, len(plotted))
    reasons: Rows = [("Reason", "Tasks", "For example", "Its explanation")]
    for reason, count in summary.reasons.most_common():
        reasons.append((reason, f"{count:,}", summary.examples[reason].task, summary.examples[reason].message))
    return Template(files(__package__).joinpath("report.html").read_text(encoding="utf-8")).substitute(
        title=as_plain_text(", ".join(inputs)),
        inputs=as_text(", ".join(inputs)),
        strategy=strategies(summary),
        duration=rough_duration(end),
        outcomes="".join(f"<li><b>{count}</b>{as_text(name)}</li>" for name, count in outcome_rows(summary)[1:]),
        left_out=left_out,
        use_plots="\n".join(_use_plot(name, shares[name], end) for name in plotted),
        resources=table("resources", resource_rows(summary, shares), "No node listed a resource."),
        queue_plot=line_plot("Waiting tasks over time", [steps(summary.waits.length, end)], end),
        wait_bars=wait_bars(summary.waits.by_outcome(end)),
        waits=table("waits", wait_rows(summary), "There were no tasks to place."),
        reasons=table("reasons", reasons, "No task waited."),
        queues="" if summary.queues is None else queue_sections(summary, summary.queues, plotted, left_out),
    )


def _use_plot(name: str, share: Series, end: int) -> str:
    """One for each resource, or a busy one's axis would flatten the rest."""
    heading = f"<h3>{as_text(name)} <span>peak {as_text(rough_percent(share.peak))}</span></h3>"
    return heading + line_plot(f"Use of {name} over time", [steps(share, end)], end, "%")


def _left_out(shares: dict[str, Series], plotted: int) -> str:
    unused = sum(not share.peak for share in shares.values())
    text = f" Not plotted: {counted(unused, 'resource')} that no task used." if unused else ""
    if lower := len(shares) - unused - plotted:
        text += f" Only in the table: {counted(lower, 'more resource')}, with lower peaks."
    return text
