"""Rounds of a real engine, reported as the Kafka shell reports them."""

import json

from placement_worker.engine import Engine
from placement_worker.events.decode import decode
from placement_worker.events.model import SECOND
from placement_worker.events.rejection import Rejection
from placement_worker.observe.observer import RoundReport

START = 1_800_000_000 * SECOND


class Rounds:
    def __init__(self):
        self.engine = Engine()

    def run(self, *events, at=0):
        """An event may be paired with its trace. `at` is in seconds."""
        now = START + int(at * SECOND)
        report = RoundReport(0, *(now * 1000 + step * 2_000_000 for step in range(5)), records=len(events))
        for event in events:
            event, trace = event if isinstance(event, tuple) else (event, None)
            raw = json.dumps(event).encode()
            try:
                self.engine.apply(decode(raw), now, trace)
            except Rejection as rejection:
                self.engine.refuse(rejection, now, trace)
                report.rejections.append(rejection.report({}, raw))
        self.engine.run(now)
        report.output = self.engine.take()
        return report
