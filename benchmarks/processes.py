"""Starting servers on loopback, and reading what they use. Linux only."""

import contextlib
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from placement_worker.devbroker import free_port
from placement_worker.devbroker.tether import TetheredProcess

HOST = "127.0.0.1"


def free_ports(count: int) -> list[int]:
    ports: set[int] = set()
    while len(ports) < count:
        ports.add(free_port())
    return list(ports)


def memory_mib(field: str) -> float:
    """This process's `VmRSS` (now) or `VmHWM` (peak)."""
    return int(Path("/proc/self/status").read_text().partition(f"{field}:")[2].split()[0]) / 1024


@contextlib.contextmanager
def running(
    command: Sequence[str | Path], log: Path, env: Mapping[str, str], grace_seconds: float = 0
) -> Iterator[TetheredProcess]:
    """Run a server in its log's folder, and show the end of the log on failure."""
    with log.open("wb") as out:
        process = TetheredProcess(list(map(str, command)), cwd=log.parent, env=env, stdout=out, stderr=out)
    try:
        yield process
    except Exception:
        print(f"--- {log.name}\n{log.read_text(errors='replace')[-1500:]}", file=sys.stderr)
        raise
    finally:
        process.stop(grace_seconds)
