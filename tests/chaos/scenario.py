"""Three workers and eight cells under load on three brokers, while lanes of faults run side by side.

The seed fixes each cell's events and the order of faults in each lane. How they interleave is up to the machine.
"""

import itertools
import json
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass

from tests.chaos.faults import PATIENCE, Faults
from tests.chaos.lanes import run_lane
from tests.chaos.proxy import CommitProxy
from tests.chaos.workload import CellLoad
from tests.support.auditor import Auditor, Finding
from tests.support.brokers import Cluster
from tests.support.topics import Sender, create_topic
from tests.support.waiting import wait_until
from tests.support.workers import QUICK_FAILOVER, Worker

PREFIX = "chaos"
PARTITIONS = 4
CELLS = [f"cell-{n}" for n in range(8)]
TICK_SECONDS = 0.08
STEPS_PER_TICK = 8

BROKER_PROPERTIES = {
    "broker.session.timeout.ms": "3000",
    "quota.window.num": "2",  # so that a quota bites, and lets go, within seconds
    "log.cleaner.backoff.ms": "1000",
    "log.cleaner.dedupe.buffer.size": str(2 << 20),
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": "1000",
}
# Old values go within seconds, and tombstones and transaction markers soon after.
STATE_TOPIC = {
    "cleanup.policy": "compact",
    "max.message.bytes": str(4 << 20),
    "segment.ms": "3000",
    "min.cleanable.dirty.ratio": "0.01",
    "min.compaction.lag.ms": "0",
    "delete.retention.ms": "20000",
}


@dataclass
class Outcome:
    findings: list[Finding]
    faults: Counter
    decisions: Counter
    compacted_offsets: int
    takeovers: int
    warm_takeovers: int  # by a standby, which had read some of the state before


class Scenario:
    def __init__(self, kafka, folder, seed, lanes, log=print):
        self._folder, self._seed, self._lanes = folder, seed, lanes
        self._cluster = Cluster(kafka, folder, BROKER_PROPERTIES)
        self._loads = [CellLoad(cell, seed) for cell in CELLS]
        self._decided = Counter()
        self._faults_done = []
        self._abandoned, self._surge = threading.Event(), threading.Event()
        began = time.monotonic()
        self._log = lambda text: log(f"{time.monotonic() - began:6.1f} s  {text}")

    def run(self):
        with ExitStack() as stack:
            proxy = stack.enter_context(CommitProxy(self._cluster.brokers))
            address = stack.enter_context(self._cluster).address
            create_topic(address, f"{PREFIX}.state", PARTITIONS, config=STATE_TOPIC)
            workers = [stack.enter_context(self._start_worker(proxy.address, n)) for n in (1, 2, 3)]
            workers[0].wait_until_serving(PATIENCE)
            self._auditor = stack.enter_context(Auditor(address, PREFIX))
            self._sender = Sender(address)
            self._log("three brokers and three workers are up")

            self._send(CellLoad.opening, self._loads)
            self._load_during(Faults(workers, self._cluster, proxy, self._surge.set))
            self._send(CellLoad.closing, self._loads)
            self._sender.flush(PATIENCE)
            self._log("the faults are over")
            findings = self._auditor.settle()
            for worker in workers:
                assert worker.running, f"a worker ended by itself: {worker.log_path}"
                worker.process.terminate()
            assert [worker.process.wait(60) for worker in workers] == [0, 0, 0]
            takeovers = [line for worker in workers for line in _logged(worker, "took the partition")]
            return Outcome(
                findings or self._auditor.findings(),
                Counter(self._faults_done),
                Counter(decision["type"] for decision in self._auditor.decisions.events),
                self._compacted_offsets(),
                len(takeovers),
                sum(line.get("read_before", 0) > 0 for line in takeovers),
            )

    def _start_worker(self, address, number):
        log_path = self._folder / f"worker-{number}.log"
        flags = "--partitions", PARTITIONS, "--client-id", f"worker-{number}"  # how the network's faults pick it out
        return Worker(address, PREFIX, log_path, *flags, env=QUICK_FAILOVER)

    def _load_during(self, faults):
        in_turn = itertools.cycle(self._loads)
        with ThreadPoolExecutor(len(self._lanes)) as pool:
            lanes = [pool.submit(self._run_lane, faults, number) for number in range(len(self._lanes))]
            try:
                while not all(lane.done() for lane in lanes):
                    # One cell a tick spares a small machine. All of them are busy when a fault strikes.
                    surge = self._surge.wait(TICK_SECONDS)
                    self._surge.clear()
                    self._send(CellLoad.step, (self._loads if surge else [next(in_turn)]) * STEPS_PER_TICK)
                    new = self._auditor.decisions.poll(0).records[self._decided.total() :]
                    self._decided.update(record.key() for record in new)
                    if any(lane.done() and lane.exception() for lane in lanes):
                        break
            finally:
                self._abandoned.set()
        for lane in lanes:
            lane.result()

    def _run_lane(self, faults, number):
        lane, seed = self._lanes[number], f"{self._seed}/lane {number}"
        for kind in run_lane(lane, seed, faults, self._wait_for_every_cell, self._abandoned):
            self._faults_done.append(kind)
            self._log(f"fault {len(self._faults_done)}: {kind}, {self._decided.total()} decisions so far")

    def _wait_for_every_cell(self):
        before = self._decided.copy()

        def stuck():
            return [cell for cell in CELLS if self._decided[cell.encode()] == before[cell.encode()]]

        wait_until(lambda: self._abandoned.is_set() or not stuck(), lambda: f"decisions in {stuck()}", PATIENCE)

    def _send(self, phase, loads):
        for load in loads:
            for topic, event in phase(load):
                self._sender.send(f"{PREFIX}.{topic}", event, key=load.cell)

    def _compacted_offsets(self):
        """How far the log cleaners have come through the state topic, from their own checkpoints."""
        cleaned = Counter()
        for broker in self._cluster.brokers:
            rows = (
                line.split() for line in (broker.folder / "data/cleaner-offset-checkpoint").read_text().splitlines()
            )
            cleaned |= Counter({row[1]: int(row[2]) for row in rows if row[0] == f"{PREFIX}.state"})
        return cleaned.total()


def _logged(worker, message):
    return [json.loads(line) for line in worker.log.splitlines() if f'"{message}"' in line]
