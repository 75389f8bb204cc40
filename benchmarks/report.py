"""Showing figures: on the terminal, and in the docs."""

import os
import platform
import re
from importlib.metadata import version
from pathlib import Path

from rich.console import Console
from rich.table import Table
from rich.text import Text

from benchmarks.chart import draw
from benchmarks.figures import Figure, number
from benchmarks.steady_traffic.workloads import WORKLOADS as STEADY
from placement_worker.devbroker import KAFKA_VERSION

HEADINGS = ["Benchmark", "Figure", "Measured", "Target", "Result", "From"]
STYLES = {"met": "green", "missed": "red"}
PANELS = {
    "kafka-throughput": "Through Kafka, or the peer's own store",
    "simulate-uniform-fair": "In one process, nothing stored",
}

Results = dict[str, list[Figure]]


def machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    kafka = "Kafka from KAFKA_HOME" if os.environ.get("KAFKA_HOME") else f"Kafka {KAFKA_VERSION}"
    return (
        f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}, {memory:.0f} GiB; "
        f"Python {platform.python_version()}, NumPy {version('numpy')}, aiokafka {version('aiokafka')}, {kafka}"
    )


def show_progress(console: Console, name: str, figure: Figure) -> None:
    title, measured, target, verdict, detail = figure.cells()
    line = Text.assemble((name, "bold"), f"  {title}: {measured}", f" ({detail})" if detail else "")
    if verdict:
        line.append(f"  {verdict}: {target}", STYLES[verdict])
    console.print(line, soft_wrap=True)
    if figure.appendix:
        console.print(figure.appendix, soft_wrap=True)


def show_misses(console: Console, results: Results) -> None:
    judged = [(name, figure) for name, figures in results.items() for figure in figures if figure.target]
    missed = [(name, figure) for name, figure in judged if figure.verdict == "missed"]
    console.print(f"\n{len(judged) - len(missed)} of {len(judged)} targets met")
    if missed:
        table = Table("Missed", *HEADINGS[1:4], box=None)
        for name, figure in missed:
            table.add_row(name, *map(Text, figure.cells()[:3]))
        console.print(table)


def write_docs(page: Path, results: Results, order: list[str], caption: str) -> None:
    """Rewrite the page's table and chart. A benchmark that wasn't run keeps its rows if the caption still holds."""
    before, old, after = _split(page.read_text(), "figures")
    lines = [_row(HEADINGS), _row(["---"] * len(HEADINGS))]
    for name in order:
        if name in results:
            lines += [_row([f"`{name}`", *figure.cells()]) for figure in results[name]]
        elif caption in old:
            lines += [line for line in old.splitlines() if line.startswith(f"| `{name}` |")]
    page.write_text("\n".join([before, caption, "", *lines, after]))
    if PANELS.keys() <= results.keys():
        panels = {title: results[name][0].rates for name, title in PANELS.items()}
        page.with_suffix(".svg").write_text(draw(panels))


def write_headline(readme: Path, results: Results) -> None:
    """Rewrite the README's two lines of figures, if it has the markers. A line that this run can't give is kept."""
    text = readme.read_text()
    if "<!-- headline -->" not in text:
        return
    before, old, after = _split(text, "headline")
    rates, _, slowest = old.strip().partition("\n")
    if PANELS.keys() <= results.keys():
        rates = _headline_rates(results)
    if STEADY.keys() <= results.keys():
        slowest = _slowest_steady(results)
    readme.write_text("\n".join([before, *filter(None, [rates, slowest]), after]))


def _headline_rates(results: Results) -> str:
    (_, ours), _, *peers = results["kafka-throughput"][0].rates.items()  # the second is the relay
    (_, simulated), *_ = results["simulate-uniform-fair"][0].rates.items()
    theirs = " and ".join(f"{number(rate)} for {name}" for name, rate in peers)
    return (
        f"On 5,000 nodes, with {len(os.sched_getaffinity(0))} cores shared with the broker, a worker places "
        f"{round(ours, -2):,.0f} tasks a second through Kafka, against {theirs}, which store more for each task. "
        f"`simulate` places {round(simulated, -2):,.0f} a second."
    )


def _slowest_steady(results: Results) -> str:
    cost = max((results[name][0] for name in STEADY), key=lambda figure: figure.value)
    [(name, rate)] = cost.rates.items()
    return (
        f"On the slowest of {len(STEADY)} steady workloads, `{name}`, it handles {number(float(f'{rate:.3g}'))} events "
        f"a second. That is {number(cost.value)} scans an event, where a scan is one NumPy pass over 5,000 nodes."
    )


def write_like_for_like(readme: Path, results: Results) -> None:
    """Rewrite the README's sentence on the bridge, if this run has the figures."""
    if "kubernetes" in results:
        bindings, with_events, *_ = results["kubernetes"]
        (_, ours), (name, theirs) = bindings.rates.items()
        before, _, after = _split(readme.read_text(), "like for like")
        readme.write_text(
            f"{before}\nLike for like, the Kubernetes API server sets the pace: the bridge binds {number(ours)} pods a "
            f"second, against {number(theirs)} for {name}. Until their events are written too, it is "
            f"{' against '.join(map(number, with_events.rates.values()))}.\n{after}"
        )


def _split(text: str, marker: str) -> tuple[str, str, str]:
    """The text up to and with the opening marker, between the markers, and from the closing one on."""
    opening, closing = f"<!-- {marker} -->", f"<!-- /{marker} -->"
    start, end = text.index(opening) + len(opening), text.index(closing)
    return text[:start], text[start:end], text[end:]


def _row(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |"
