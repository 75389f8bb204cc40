"""`make chaos SEED=n`: one full run for each seed given."""

import random
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

from placement_worker.devbroker import find_kafka
from tests.chaos.lanes import FULL
from tests.chaos.scenario import Scenario

say = partial(print, flush=True)


def main(seeds):
    for seed in seeds or [random.randrange(10_000)]:
        folder = Path(tempfile.mkdtemp(prefix=f"chaos-{seed}-"))
        say(f"Seed {seed}. The logs and Kafka's data stay in {folder} unless it passes.")
        outcome = Scenario(find_kafka(say), folder, seed, FULL, say).run()
        say(f"Faults: {dict(outcome.faults)}\nDecisions: {dict(outcome.decisions)}")
        say(f"Offsets of the state topic that were compacted: {outcome.compacted_offsets}")
        for finding in outcome.findings[:20]:
            say(f"{finding.kind}: {finding.detail}")
        if outcome.findings or not outcome.compacted_offsets:
            raise SystemExit(f"Seed {seed} FAILED, with {len(outcome.findings)} findings.")
        say(f"Seed {seed} passed: {outcome.faults.total()} faults, {outcome.decisions.total()} decisions.\n")
        shutil.rmtree(folder)


if __name__ == "__main__":
    main(sys.argv[1:])
