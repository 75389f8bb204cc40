"""The commands of the manual that its tests don't run. Every other command is run."""

import re
from typing import NamedTuple


class NotRun(NamedTuple):
    pattern: str
    reason: str
    covered_by: str | None = None


NOT_RUN = [
    NotRun(r"make chaos\b", "It takes minutes for each seed.", "tests/chaos/test_short_run.py"),
    NotRun(r"make bench\b", "It needs a quiet machine, and may rewrite the docs.", "tests/benchmarks/test_smoke.py"),
    NotRun(r"python -m benchmarks\.packing", "It needs Alibaba's trace, and minutes."),
    NotRun(r"pip install\b", "It would change the tests' own environment.", "tests/deployment/test_installed.py"),
    NotRun(r"docker ", "It needs a container engine.", "tests/deployment/test_compose.py"),
    NotRun(r"kubectl .*port-forward", "It needs a kubelet."),
]


def why_not_run(command):
    return next((entry for entry in NOT_RUN if re.match(entry.pattern, command.text)), None)
