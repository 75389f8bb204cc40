"""Real schedulers on loopback, each draining a backlog of the `uniform` workload on fake nodes."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.peers import kube_scheduler, nomad

TASKS = 20_000
RAM_DISK = Path("/dev/shm")  # they sync every write, so a disk would hold them back


@dataclass(frozen=True)
class Peer:
    name: str
    per_second: float
    recorded: bool = False

    @property
    def label(self) -> str:
        return f"{self.name} (recorded)" if self.recorded else self.name


# The best runs at full size on two shared AMD EPYC cores.
KUBE_SCHEDULER = Peer("kube-scheduler 1.34.3", 261, recorded=True)
NOMAD = Peer("Nomad 1.11.3", 451, recorded=True)
SWARMKIT = Peer("SwarmKit's scheduler", 10_420, recorded=True)


def kube_scheduler_and_nomad(bench: Bench) -> tuple[Peer, Peer]:
    """Measured once each if their programs were given, else as recorded."""
    if bench.peers is None:
        return KUBE_SCHEDULER, NOMAD
    programs = programs_in(bench.peers)
    sizes = bench.nodes, bench.size(TASKS, least=2)
    with data_folder() as folder:
        return (
            Peer(
                f"kube-scheduler {kube_scheduler.version(programs)}",
                kube_scheduler.drain(programs, folder, *sizes).per_second,
            ),
            Peer(f"Nomad {nomad.version(programs)}", nomad.rate(programs, folder, *sizes)),
        )


def programs_in(folder: Path) -> Path:
    return (folder / "bin" if (folder / "bin").is_dir() else folder).resolve()


@contextmanager
def data_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="peers-", dir=RAM_DISK if RAM_DISK.is_dir() else None) as folder:
        yield Path(folder)
