"""How fast the real kube-scheduler drains a backlog of pods, with its default profile and its rate limit lifted."""

import json
import subprocess
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path

from benchmarks import pod_backlog
from benchmarks.processes import HOST, running

CLIENT_QPS = 10_000  # the stock limit is 50


def version(programs: Path) -> str:
    return subprocess.check_output([programs / "kube-scheduler", "--version"], text=True).split()[-1].removeprefix("v")


def drain(programs: Path, folder: Path, node_count: int, pod_count: int) -> pod_backlog.Drain:
    return pod_backlog.drain(programs, folder, partial(_scheduler, programs), node_count, pod_count)


def _scheduler(programs: Path, kubeconfig: Path) -> AbstractContextManager[object]:
    config = {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "clientConnection": {"kubeconfig": str(kubeconfig), "qps": CLIENT_QPS, "burst": 2 * CLIENT_QPS},
        "leaderElection": {"leaderElect": False},
    }
    kubeconfig.with_name("scheduler.json").write_text(json.dumps(config))
    flags = ["--config=scheduler.json", f"--bind-address={HOST}", "--secure-port=0"]
    return running([programs / "kube-scheduler", *flags], kubeconfig.with_name("kube-scheduler.log"), env={})
