"""One self-contained HTML page about a simulation: no script and no outside assets."""

from importlib.resources import files
from string import Template

from placement_worker.simulate.markup import COLOURS, as_text, legend, table
from placement_worker.simulate.plots import bar_plot, step_plot
from placement_worker.simulate.queue_report import queue_sections
from placement_worker.simulate.summary import Rows, Summary, rough_duration

_SHOWN_REASONS = 10


def render_report(summary: Summary, inputs: list[str], strategy: str | None) -> str:
    samples, resources = summary.samples, summary.resources()[:COLOURS]
    times = [sample.at for sample in samples]
    use = [[sample.percent(name) for sample in samples] for name in resources]
    queue = [length for sample in samples for length in (sample.most_waiting, sample.waiting)]
    reasons: Rows = [("Reason", "Tasks", "For example", "Its explanation")]
    for reason, count in summary.reasons.most_common(_SHOWN_REASONS):
        reasons.append((reason, f"{count:,}", summary.examples[reason].task, summary.examples[reason].message))
    return Template(files(__package__).joinpath("report.html").read_text(encoding="utf-8")).substitute(
        inputs=as_text(", ".join(inputs)),
        strategy=as_text(strategy or "as the policy says"),
        duration=rough_duration(summary.duration),
        outcomes="".join(f"<li><b>{count}</b>{as_text(name)}</li>" for name, count in summary.outcome_rows()[1:]),
        legend=legend(resources),
        use_plot=step_plot("Use of each resource over time", times, use, 100, "%"),
        resources=table(summary.resource_rows(), "No node listed a resource."),
        queue_plot=step_plot("Waiting tasks over time", sorted(times * 2), [queue], 1, ""),
        wait_plot=bar_plot("Placed tasks by how long they waited", summary.wait_histogram()),
        waits=table(summary.wait_rows(), ""),
        reasons=table(reasons, "No task waited."),
        queues="" if summary.queues is None else queue_sections(summary, summary.queues),
    )
