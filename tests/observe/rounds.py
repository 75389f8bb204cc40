"""Rounds of a real engine, reported as the Kafka shell reports them."""

import json

from placement_worker.engine import Driver, Engine
from placement_worker.events.model import SECOND
from placement_worker.observe.observer import RoundReport
from placement_worker.wire.decode import try_decode

START = 1_800_000_000 * SECOND


class Rounds:
    def __init__(self):
        self.engine = Engine()
        self.driver = Driver(self.engine)

    def run(self, *events, at=0):
        """An event may be paired with its trace. `at` is in seconds."""
        now = START + int(at * SECOND)
        report = RoundReport(0, *(now * 1000 + step * 2_000_000 for step in range(5)), records=len(events))
        for event in events:
            event, trace = event if isinstance(event, tuple) else (event, None)
            raw = json.dumps(event).encode()
            if rejection := self.driver.apply(try_decode(raw), now, trace):
                report.rejections.append(rejection.report({}, raw))
        (report.output,) = self.driver.run(now)
        return report
