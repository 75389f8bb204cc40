"""Replays each cell's decisions against its input."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from tests.support.auditor.grounds import Grounds
from tests.support.auditor.health import Health
from tests.support.auditor.inputs import CellInput, attempt_of, gang_of, least_members, queue_of, replaced_by
from tests.support.auditor.moves import Moves
from tests.support.auditor.progress import Progress
from tests.support.auditor.room import Room
from tests.support.auditor.updates import Updates


class Finding(NamedTuple):
    kind: str  # lost, repeated, over-booked, sequence or wrong; only `lost` can be mended by later output
    detail: str


def audit(inputs, decisions, rejected):
    """Findings for `inputs`, a dict of (topic, partition, offset) to bytes, and the output events in log order."""
    sources = [(e["source"]["topic"], e["source"]["partition"], e["source"]["offset"]) for e in rejected]
    codes = {source: event["code"] for source, event in zip(sources, rejected, strict=True)}
    findings = [
        Finding("repeated", f"{source} was rejected {n} times") for source, n in Counter(sources).items() if n > 1
    ]
    findings += [Finding("wrong", f"{source} was rejected but never sent") for source in codes.keys() - inputs.keys()]

    records, ledgers = defaultdict(list), defaultdict(list)
    for source, raw in sorted(inputs.items()):
        if (event := _json_object(raw)) is not None:
            records[event.get("cell", "default")].append((source, event, codes.get(source)))
        elif source not in codes:
            findings.append(Finding("lost", f"{source} is not a JSON object and was not rejected"))
        elif codes[source] != "malformed":
            findings.append(Finding("wrong", f"{source} is not a JSON object and was rejected as {codes[source]}"))
    for decision in decisions:
        ledgers[decision["cell"]].append(decision)
    for cell in sorted(records.keys() | ledgers.keys()):
        findings += CellBooks(cell, records[cell]).replay(ledgers[cell])
    return findings


def _json_object(raw):
    try:
        event = json.loads(raw)
    except ValueError:
        return None
    return event if isinstance(event, dict) else None


@dataclass
class Ledger:
    """Where things stand after the decisions so far. A task is a (task, attempt)."""

    rooms: dict
    waited: set = field(default_factory=set)
    answered: set = field(default_factory=set)
    ended: set = field(default_factory=set)
    placed: dict = field(default_factory=dict)  # task to node
    gangs: dict = field(default_factory=lambda: defaultdict(dict))  # each one's members, and the round that placed each
    assigned_at: dict = field(default_factory=dict)  # a task with a `max_runtime` to the time of its assignment

    def placed_members(self, gang):
        return [member for member in self.gangs[gang] if member in self.placed]


class CellBooks:
    def __init__(self, cell, records):
        self._cell, self._findings = cell, []
        self._given = CellInput(self._find)
        for record in records:
            self._given.note(*record)
        self._ledger = Ledger({node: Room(update, self._find) for node, update in self._given.nodes.items()})
        self._progress = Progress(self._given, self._ledger, self._find)
        self._health = Health(self._given, self._ledger, self._progress, self._find)
        self._updates = Updates(self._given, self._ledger, self._progress, self._find)
        self._grounds = Grounds(self._given, self._ledger, self._progress, self._health, self._find)
        self._moves = Moves(self._given, self._ledger, self._find)
        self._last = {"seq": 0, "round": 0, "snapshot": 0}
        self._last_assigned = {}  # task id to its attempt
        self._strengths = {}  # (gang, round) to how many were placed after its last assignment in that round

    def replay(self, decisions):
        """All findings, among them what is still owed."""
        for decision in decisions:
            if decision["round"] != self._last["round"]:
                self._grounds.end_round("wrong")
            self._check_order(decision)
            self._progress.before(decision)
            self._health.before(decision)
            if decision.get("status") == "drained":
                self._moves.drained(decision["node"])
            elif decision["type"] == "node.status":
                self._health.note(decision["node"], decision["status"])
            else:
                self._note(attempt_of(decision), decision)
        self._grounds.end_round("lost")
        self._progress.close()
        self._health.close()
        self._updates.close()
        for task in sorted(self._given.requests.keys() - self._ledger.answered):
            self._find("lost", f"{task} has no answer")
        for gang, rounds in self._ledger.gangs.items():
            self._check_gang(gang, rounds)
        return self._findings

    def _check_gang(self, gang, rounds):
        request = self._given.requests[next(iter(rounds))]
        least = least_members(request)
        if len(rounds) < least:
            self._find("lost", f"only {len(rounds)} of {least} in gang {gang} were assigned")
        elif least < request["gang"]["size"]:
            for number in sorted(set(rounds.values())):
                if (strength := self._strengths[gang, number]) < least:
                    kind = "lost" if number == self._last["round"] else "wrong"
                    self._find(kind, f"round {number} left gang {gang} with {strength} of the {least} that it needs")
        elif len(set(rounds.values())) > 1:
            self._find("wrong", f"gang {gang} was split over rounds {list(rounds.values())}")

    def _check_order(self, decision):
        if decision["seq"] != self._last["seq"] + 1:
            self._find("sequence", f"seq {decision['seq']} follows {self._last['seq']}")
        for counter in ("round", "snapshot"):
            if decision[counter] < self._last[counter]:
                self._find("sequence", f"{counter} falls at seq {decision['seq']}")
        self._last = decision

    def _note(self, task, decision):
        ledger = self._ledger
        if task not in self._given.requests:
            self._find("wrong", f"{task} was never requested, or only too late")
            return
        if decision["type"] == "task.updated":
            self._updates.note(task, decision)
        if queue_of(decision) != (queue := queue_of(self._given.requests[task])):
            self._find("wrong", f"{task} is of the queue {queue}, but seq {decision['seq']} says {queue_of(decision)}")
        self._progress.complete(self._given.asked_at[task])
        match decision["type"]:
            case "task.move":
                self._moves.advised(task, decision)
            case "task.waiting":
                if task in ledger.answered:
                    self._find("repeated", f"{task} waits after its answer")
                if self._is_first(ledger.waited, task, "said to wait"):
                    ledger.waited.add(task)
            case "task.assigned" | "task.failed" if self._is_first(ledger.answered, task, "answered"):
                if decision["type"] == "task.assigned":
                    self._assign(task, decision)
                else:
                    self._grounds.failed(task, decision)
                ledger.answered.add(task)
            case "task.released" | "task.evicted" if self._is_first(ledger.ended, task, "ended"):
                self._end(task, decision)
                ledger.ended.add(task)

    def _assign(self, task, decision):
        ledger, request, node = self._ledger, self._given.requests[task], decision["node"]
        if node not in ledger.rooms:
            self._find("wrong", f"{task} is on the unknown node {node}")
            return
        self._progress.assigning(task, node)
        self._health.assigning(task, node, decision.get("gpus", ()))
        self._grounds.assigned(task, node)
        for old in (self._last_assigned.get(task[0]), replaced_by(request)):
            if old in ledger.placed:
                self._find("over-booked", f"{task} and {old} are placed at once")
        self._last_assigned[task[0]] = task
        ledger.rooms[node].take(task, request, decision)
        ledger.placed[task] = node
        if request.get("max_runtime"):
            ledger.assigned_at[task] = datetime.fromisoformat(decision["time"])
        if gang := gang_of(request):
            ledger.gangs[gang][task] = decision["round"]
            self._strengths[gang, decision["round"]] = len(ledger.placed_members(gang))

    def _end(self, task, decision):
        if decision["type"] == "task.evicted":
            self._grounds.evicted(task, decision)
            self._moves.evicted(task, decision)
        elif task in self._given.released_at:
            self._progress.reach(self._given.released_at[task])
        else:
            self._find("wrong", f"nobody released {task}")
        node = self._ledger.placed.pop(task, None)
        if node != decision["node"]:
            self._find("wrong", f"{task} ends on {decision['node']} but was on {node}")
        if node is not None:
            self._ledger.rooms[node].free(task)

    def _is_first(self, seen, task, what):
        if task in seen:
            self._find("repeated", f"{task} was {what} twice")
        return task not in seen

    def _find(self, kind, detail):
        self._findings.append(Finding(kind, f"{self._cell}: {detail}"))
