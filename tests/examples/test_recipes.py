"""The commands of docs/recipes.md, in a shell, with a real worker and the example launcher."""

import json
import os
import re
import subprocess
from collections import Counter
from pathlib import Path

from tests.client.test_example_programs import running
from tests.support.waiting import wait_until
from tests.support.workers import PLACEMENT_WORKER, ROOT


def test_the_recipes_do_what_the_page_says(installation, cell, tmp_path):
    page = (ROOT / "docs/recipes.md").read_text().replace("--cell example", f"--cell {cell}")
    _, setup, roll_out, roll_back, drain, undrain, rebalance, shrink, grow = re.findall(
        r"```sh\n(.*?)```", page, re.DOTALL
    )
    deploy = re.search(r"deploy\(\) .*?\n}\n", setup, re.DOTALL)[0]
    env = os.environ | {
        "PATH": f"{Path(PLACEMENT_WORKER[0]).parent}{os.pathsep}{os.environ['PATH']}",
        "PLACEMENT_BOOTSTRAP_SERVERS": installation.bootstrap_servers,
        "PLACEMENT_PREFIX": installation.prefix,
    }

    def shell(script):
        done = subprocess.run(["sh", "-ec", script], env=env, cwd=tmp_path, capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def placed(field):
        events = map(json.loads, shell(f"placement-worker export --cell {cell}").splitlines())
        return Counter((each | each["metadata"])[field] for each in events if each["type"] == "task.adopt")

    with running("launcher.py", installation, cell, tmp_path, "--stop-seconds", 0, "--health-seconds", 0):
        shell(setup)
        shell(deploy + roll_out)
        assert placed("version") == {"v2": 6}
        shell(deploy + roll_back)
        assert placed("version") == {"v1": 6}
        shell(drain + undrain)
        assert placed("node") == {"a1": 3, "b1": 3}
        shell(rebalance)
        wait_until(lambda: placed("node") == {"a1": 2, "b1": 2, "c1": 2}, "an even spread")
    assert len(set(re.findall(r"web-\d", shell(shrink)))) >= 2
    shell(grow)
    ask = f"{grow.splitlines()[-1]} --json"
    wait_until(lambda: json.loads(shell(ask))["add"] == {"large": 2}, "the plan for all four tasks")
