"""Checks the worker's books from its topics alone. It imports nothing from the product.

It expects input like the tests send: plain numbers for quantities, node capacities that never change, the events of
one task or one node in order on one partition, and no invalid event other than text that isn't JSON.
"""

import json
import time
from collections import Counter, defaultdict
from contextlib import ExitStack
from decimal import Decimal
from itertools import takewhile
from typing import NamedTuple

from tests.support.topics import Reader

_UNITS = {"": 1, "m": Decimal("0.001")} | {f"{u}i": 1024**n for n, u in enumerate("KMGTP", 1)}
_UNITS |= {u: 1000**n for n, u in enumerate("kMGTP", 1)}


class Finding(NamedTuple):
    kind: str  # lost, repeated, over-booked, sequence or wrong
    detail: str


def amount(quantity):
    text = str(quantity)
    number = "".join(takewhile(lambda c: c in "0123456789.", text))
    return Decimal(number) * _UNITS[text[len(number) :]]


def amounts(resources):
    return {name: amount(quantity) for name, quantity in (resources or {}).items() if amount(quantity)}


def audit(inputs, decisions, rejected):
    """Findings for `inputs`, a dict of (topic, partition, offset) to bytes, and the output events in log order."""
    cells = defaultdict(CellBooks)
    junk = set()
    for source, raw in inputs.items():
        try:
            event = json.loads(raw)
        except ValueError:
            junk.add(source)
        else:
            cells[event.get("cell", "default")].note_input(event)
    for decision in decisions:
        cells[decision["cell"]].note_decision(decision)
    findings = [Finding(kind, f"{cell}: {detail}") for cell, books in cells.items() for kind, detail in books.close()]
    return findings + list(_audit_rejections(junk, rejected))


def _audit_rejections(junk, rejected):
    sources = Counter((e["source"]["topic"], e["source"]["partition"], e["source"]["offset"]) for e in rejected)
    for source, count in sources.items():
        if count > 1:
            yield Finding("repeated", f"{source} was rejected {count} times")
    for source in junk - sources.keys():
        yield Finding("lost", f"{source} is not JSON and was not rejected")
    for event in rejected:
        if event["code"] not in ("malformed", "duplicate"):
            yield Finding("wrong", f"valid input was rejected: {event}")


class CellBooks:
    """One cell: all its input first, then its decisions replayed in order."""

    def __init__(self):
        self.capacity = {}
        self.port_ranges = {}
        self.gone_nodes = set()
        self.node_versions = {}
        self.requests = {}
        self.releases = set()
        self.last = {"seq": 0, "round": 0, "snapshot": 0}
        self.waited, self.answered, self.ended = set(), set(), set()
        self.placed = {}  # (task, attempt) to its node and what it holds there
        self.used = Counter()
        self.gang_rounds = defaultdict(list)
        self.findings = []

    def note_input(self, event):
        match event["type"]:
            case "task.request":
                self.requests[event["task"], event.get("attempt", 0)] = event
            case "task.release":
                self.releases.add((event["task"], event.get("attempt", 0)))
            case "node.update" | "node.remove":
                self._note_node(event["node"], event)

    def _note_node(self, node, event):
        if "resources" in event:
            self.capacity[node] = amounts(event["resources"])
            self.port_ranges[node] = [[int(end) for end in span.split("-")] for span in event.get("ports", ())]
        if event.get("version", 0) >= self.node_versions.get(node, 0):
            self.node_versions[node] = event.get("version", 0)
            self.gone_nodes.discard(node)
            if event["type"] == "node.remove" or event.get("state") == "down":
                self.gone_nodes.add(node)

    def note_decision(self, decision):
        self._check_order(decision)
        task = decision["task"], decision["attempt"]
        if task not in self.requests:
            self._find("wrong", f"{task} was never requested")
            return
        match decision["type"]:
            case "task.waiting":
                if task in self.answered:
                    self._find("repeated", f"{task} waits after its answer")
                self._once(self.waited, task, "said to wait")
            case "task.assigned":
                if self._once(self.answered, task, "answered"):
                    self._assign(task, decision)
            case "task.failed":
                self._once(self.answered, task, "answered")
            case "task.released" | "task.evicted":
                if self._once(self.ended, task, "ended"):
                    self._end(task, decision)

    def close(self):
        """All findings, among them what is still owed."""
        for task in self.requests.keys() - self.answered:
            self._find("lost", f"{task} has no answer")
        for task, (node, _) in self.placed.items():
            if task in self.releases:
                self._find("lost", f"{task} was released and is still placed")
            elif node in self.gone_nodes:
                self._find("lost", f"{task} is still on {node}, which is gone")
        for (job, name, size), rounds in self.gang_rounds.items():
            if len(rounds) < size:
                self._find("lost", f"only {len(rounds)} of {size} in gang {job}/{name} were assigned")
            elif len(set(rounds)) > 1:
                self._find("wrong", f"gang {job}/{name} was split over rounds {rounds}")
        return self.findings

    def _check_order(self, decision):
        if decision["seq"] != self.last["seq"] + 1:
            self._find("sequence", f"seq {decision['seq']} follows {self.last['seq']}")
        for counter in ("round", "snapshot"):
            if decision[counter] < self.last[counter]:
                self._find("sequence", f"{counter} falls at seq {decision['seq']}")
        self.last = decision

    def _assign(self, task, decision):
        request, node = self.requests[task], decision["node"]
        if node not in self.capacity:
            self._find("wrong", f"{task} is on the unknown node {node}")
            return
        need = amounts(request.get("resources"))
        gpus, ports = decision.get("gpus", []), decision.get("ports", [])
        gpu_need = need.get("gpu", 0)
        if (
            amounts(decision["resources"]) != need
            or len(gpus) * min(gpu_need, 1) != gpu_need
            or len(ports) != request.get("ports", 0)
        ):
            self._find("wrong", f"{task} did not get what it asked for: {decision}")

        # Each claim is (what is held, how much of it, how much of it the node has).
        has = self.capacity[node]
        claims = [(name, size, has.get(name, 0)) for name, size in need.items()]
        claims += [(f"GPU {gpu}", min(gpu_need, 1), int(0 <= gpu < has.get("gpu", 0))) for gpu in gpus]
        claims += [(f"port {p}", 1, int(any(r[0] <= p <= r[-1] for r in self.port_ranges[node]))) for p in ports]
        claims += [(f"port {port}", 1, 1) for port in request.get("static_ports", ())]
        claims += [(f"job {request['job']}", 1, 1) for rule in request.get("distinct", ()) if rule == {"by": "node"}]
        for what, size, limit in claims:
            self.used[node, what] += size
            if self.used[node, what] > limit:
                self._find("over-booked", f"{what} on {node} is at {self.used[node, what]} of {limit} with {task}")
        self.placed[task] = node, claims
        if gang := request.get("gang"):
            self.gang_rounds[request.get("job"), gang["name"], gang["size"]].append(decision["round"])

    def _end(self, task, decision):
        node, claims = self.placed.pop(task, (None, ()))
        if node != decision["node"]:
            self._find("wrong", f"{task} ends on {decision['node']} but was on {node}")
        if decision["type"] == "task.released" and task not in self.releases:
            self._find("wrong", f"nobody released {task}")
        for what, size, _ in claims:
            self.used[node, what] -= size

    def _once(self, seen, task, what):
        if task in seen:
            self._find("repeated", f"{task} was {what} twice")
            return False
        seen.add(task)
        return True

    def _find(self, kind, detail):
        self.findings.append(Finding(kind, detail))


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
