"""Reads the topics, and audits what is on them."""

import time
from collections import Counter
from contextlib import ExitStack

from tests.support.auditor.books import Finding, audit
from tests.support.topics import Reader


def _forwarded(record):
    """The worker's own copies are no evidence of what was asked."""
    return "placement-source" in dict(record.headers() or ())


class Auditor(ExitStack):
    """Follows a prefix's public topics, as a `read_committed` consumer does."""

    def __init__(self, address, prefix):
        super().__init__()
        self.nodes, self.tasks, self.decisions, self.rejected = (
            self.enter_context(Reader(address, f"{prefix}.{name}"))
            for name in ("nodes", "tasks", "decisions", "rejected")
        )

    def findings(self):
        """Read to the end and audit. Output is read first, so that all the input behind it is seen."""
        decided = self.decisions.to_end()
        self.rejected.to_end()
        records = self.nodes.to_end() + self.tasks.to_end()
        inputs = {(r.topic(), r.partition(), r.offset()): r.value() for r in records if not _forwarded(r)}
        findings = audit(inputs, self.decisions.events, self.rejected.events)
        homes = Counter(key for key, _ in {(record.key(), record.partition()) for record in decided})
        return findings + [Finding("sequence", f"{cell} is on {n} partitions") for cell, n in homes.items() if n > 1]

    def settle(self, patience=90):
        """The findings once nothing is owed, or something is wrong, or no decision has come for `patience` seconds."""
        while (findings := self.findings()) and all(finding.kind == "lost" for finding in findings):
            seen = len(self.decisions.records) + len(self.rejected.records)
            deadline = time.monotonic() + patience
            while self._output_count() == seen:
                if time.monotonic() > deadline:
                    return findings
            time.sleep(0.5)
        return findings

    def _output_count(self):
        return len(self.decisions.poll().records) + len(self.rejected.poll().records)
