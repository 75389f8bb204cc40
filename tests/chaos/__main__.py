"""`make chaos SEED=n FAULTS=n`: one full run for each seed given."""

import argparse
import random
import shutil
import tempfile
from functools import partial
from pathlib import Path

from placement_worker.devbroker import find_kafka
from tests.chaos.lanes import FULL, scaled
from tests.chaos.scenario import Scenario

say = partial(print, flush=True)


def main(seeds, lanes):
    for seed in seeds or [random.randrange(10_000)]:
        folder = Path(tempfile.mkdtemp(prefix=f"chaos-{seed}-"))
        say(f"Seed {seed}. The logs and Kafka's data stay in {folder} unless it passes.")
        outcome = Scenario(find_kafka(say), folder, seed, lanes, say).run()
        say(f"Faults: {dict(outcome.faults)}\nDecisions: {dict(outcome.decisions)}")
        say(f"Takeovers: {outcome.takeovers}, of which {outcome.warm_takeovers} were warm")
        say(f"Offsets of the state topic that were compacted: {outcome.compacted_offsets}")
        for finding in outcome.findings[:20]:
            say(f"{finding.kind}: {finding.detail}")
        if outcome.findings or not outcome.compacted_offsets:
            raise SystemExit(f"Seed {seed} FAILED, with {len(outcome.findings)} findings.")
        say(f"Seed {seed} passed: {outcome.faults.total()} faults, {outcome.decisions.total()} decisions.\n")
        shutil.rmtree(folder)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seeds", nargs="*")
    parser.add_argument("--faults", type=int, help="how many strike in each run")
    arguments = parser.parse_args()
    if arguments.faults is not None and arguments.faults < 1:
        parser.error("the number of faults must be at least 1")
    main(arguments.seeds, scaled(FULL, arguments.faults) if arguments.faults else FULL)
