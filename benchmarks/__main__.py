"""The command line: `python -m benchmarks --help`."""

import argparse
import cProfile
import pstats
import sys
import tempfile
import time
import traceback
from collections.abc import Sequence
from pathlib import Path

from rich.console import Console

from benchmarks import report
from benchmarks.bench import Bench
from benchmarks.catalog import BENCHMARKS, select
from benchmarks.figures import Skipped
from placement_worker.cli.run import tune_garbage_collector

ROOT = Path(__file__).parent.parent
PAGE = ROOT / "docs" / "performance.md"
PROFILES = ROOT / ".local" / "profiles"


def main(arguments: Sequence[str] | None = None) -> int:
    """Exits with 1 if a benchmark could not be measured. A missed target is reported, and is no error."""
    options = _parse(arguments)
    tune_garbage_collector()  # the engine runs as it does in a worker
    console = Console(highlight=False, markup=False)
    caption = f"Measured on {report.machine()}. Medians of {options.repeats}."
    console.print(caption, soft_wrap=True)
    results: report.Results = {}
    failed = []
    start = time.monotonic()
    with tempfile.TemporaryDirectory(prefix="placement-bench-") as scratch:
        clock = time.process_time if options.cpu_time else time.perf_counter
        bench = Bench(Path(scratch), options.scale, options.repeats, options.openb, options.peers, clock, options.swf)
        bench.broker_address = options.bootstrap_servers
        with bench.cleanup:
            for name in options.names:
                bench.profiler = cProfile.Profile() if options.profile else None
                try:
                    results[name] = list(BENCHMARKS[name](bench))
                except Skipped as reason:
                    console.print(f"{name}  skipped: {reason}", style="yellow", soft_wrap=True)
                    continue
                except Exception:  # the others are still worth their minutes
                    traceback.print_exc()
                    failed.append(name)
                    continue
                for figure in results[name]:
                    report.show_progress(console, name, figure)
                _show_profile(bench, name)
    report.show_misses(console, results)
    console.print(f"Took {time.monotonic() - start:.0f} s")
    if left_out := [name for name in options.names if name not in results and name not in failed]:
        console.print(f"Left out: {', '.join(left_out)}", style="bold yellow")
    if failed:
        console.print(f"Could not measure: {', '.join(failed)}", style="red")
    if options.write_docs:
        report.write_docs(PAGE, results, [name for name in BENCHMARKS if name not in failed], caption)
        report.write_headline(ROOT / "README.md", results)
        report.write_like_for_like(ROOT / "README.md", results)
    return int(bool(failed))


def _parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", epilog=f"benchmarks: {', '.join(BENCHMARKS)}")
    add = parser.add_argument
    add("names", nargs="*", help="benchmarks, or parts of their names such as `kafka` (default: all)")
    add("--openb", type=_folder, metavar="DIR", help="holds the CSV files of the openb trace")
    add("--peers", type=_folder, metavar="DIR", help="holds etcd, kube-apiserver, kube-scheduler and nomad")
    add("--swf", type=_file, metavar="FILE", help="a job log in the Standard Workload Format, for `backfill`")
    add("--bootstrap-servers", metavar="HOST:PORT", help="use this broker instead of starting one")
    add("--scale", type=float, default=1.0, help="multiplies the numbers of nodes and tasks (default: 1)")
    add("--repeats", type=int, default=3, help="measurements behind each median (default: 3)")
    add("--cpu-time", action="store_true", help="time the engine by processor time, for a busy machine")
    add("--profile", action="store_true", help="profile the product's side; the figures then mean nothing")
    add("--write-docs", action="store_true", help="rewrite docs/performance.md, its chart and the README's headline")
    options = parser.parse_args(arguments)
    if options.scale <= 0 or options.repeats < 1:
        parser.error("--scale and --repeats must be above 0")
    if options.write_docs and (options.scale != 1 or options.profile or options.cpu_time or options.bootstrap_servers):
        parser.error("--write-docs takes plain runs only: no --scale, --profile, --cpu-time or --bootstrap-servers")
    try:
        options.names = select(options.names)
    except ValueError as error:
        parser.error(str(error))
    return options


def _folder(text: str) -> Path:
    if not Path(text).is_dir():
        raise argparse.ArgumentTypeError(f"{text} is not a folder")
    return Path(text)


def _file(text: str) -> Path:
    if not Path(text).is_file():
        raise argparse.ArgumentTypeError(f"{text} is not a file")
    return Path(text)


def _show_profile(bench: Bench, name: str) -> None:
    """A worker leaves its profile in the scratch folder; the engine's is this process's."""
    files = sorted(bench.scratch.glob("*.prof"))
    if bench.profiler is None or not (files or bench.profiler.getstats()):
        return
    stats = pstats.Stats(*map(str, files)) if files else pstats.Stats(bench.profiler)
    for file in files:
        file.unlink()
    PROFILES.mkdir(parents=True, exist_ok=True)
    stats.dump_stats(PROFILES / f"{name}.prof")
    stats.strip_dirs().sort_stats("tottime").print_stats(30)
    print(f"Saved as {PROFILES / name}.prof")


if __name__ == "__main__":
    sys.exit(main())
