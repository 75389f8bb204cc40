"""The bridge, with a worker and Kafka behind it, beside kube-scheduler."""

import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks import peers, pod_backlog, services
from benchmarks.bench import Bench
from benchmarks.figures import Figure, Skipped, Target, number
from benchmarks.peers import kube_scheduler

PROGRAMS = ("kube-scheduler", "kube-apiserver", "etcd")


def bindings(bench: Bench) -> Iterator[Figure]:
    programs = _programs(bench)
    nodes, pods = bench.nodes, bench.size(peers.TASKS, least=2)
    with services.idle_worker(bench) as prefix, peers.data_folder() as folder:
        bridge = partial(services.bridge, bench, prefix, pod_backlog.SCHEDULER_NAME)
        ours = pod_backlog.drain(programs, folder, bridge, nodes, pods)
    with peers.data_folder() as folder:
        theirs = kube_scheduler.drain(programs, folder, nodes, pods)
    name = f"kube-scheduler {kube_scheduler.version(programs)}"
    yield Figure(
        f"Binding {pods:,} pods on {nodes:,} nodes through the bridge",
        ours.per_second / theirs.per_second,
        f"× {name}",
        Target("at least", 1),
        f"{number(ours.per_second)} against {number(theirs.per_second)} pods/s. "
        f"By the last binding, {ours.events:,} against {theirs.events:,} `Scheduled` events were written",
        rates={"bridge": ours.per_second, name: theirs.per_second},
    )
    yield Figure(
        "The same, until the last `Scheduled` event is written too",
        ours.per_second_with_events / theirs.per_second_with_events,
        f"× {name}",
        detail=f"{number(ours.per_second_with_events)} against {number(theirs.per_second_with_events)} pods/s, "
        f"with {ours.all_events:,} against {theirs.all_events:,} events",
        rates={"bridge": ours.per_second_with_events, name: theirs.per_second_with_events},
    )
    yield Figure(
        "From the start of the process to the last binding",
        ours.seconds_from_start / theirs.seconds_from_start,
        "× as long",
        detail=f"{number(ours.seconds_from_start)} against {number(theirs.seconds_from_start)} s",
    )


def _programs(bench: Bench) -> Path:
    on_path = shutil.which(PROGRAMS[0])
    folder = peers.programs_in(bench.peers) if bench.peers else Path(on_path).absolute().parent if on_path else None
    if folder is None or not all((folder / name).exists() for name in PROGRAMS):
        raise Skipped(
            f"THE BRIDGE WAS NOT MEASURED: it needs {', '.join(PROGRAMS)} in one folder. "
            "Give that as PEERS or --peers, or add it to the PATH"
        )
    return folder
