"""Advice, drains and handovers each need input that calls for them."""

from collections import Counter

from tests.support.auditor.inputs import attempt_of


class Moves:
    def __init__(self, given, ledger, find):
        self._given, self._ledger, self._find = given, ledger, find
        self._drained = Counter()

    def advised(self, task, decision):
        request, source, target = self._given.requests[task], decision["from"], decision["to"]
        if self._ledger.placed.get(task) != source:
            self._find("wrong", f"{task} is to move from {source}, where it is not placed")
        if target == source or target not in self._ledger.rooms:
            self._find("wrong", f"{task} is to move to {target}, which is no other node")
        if "gang" in request or not request.get("movable", True):
            self._find("wrong", f"{task} may not be moved")
        if task not in self._given.asked_to_move and not (decision["reason"] == "drain" and self._drains(source)):
            self._find("wrong", f"{task} is to move without grounds")

    def drained(self, node):
        self._drained[node] += 1
        if self._drained[node] > self._drains(node):
            self._find("repeated" if self._drains(node) else "wrong", f"{node} is drained more often than it drains")
        elif self._ledger.rooms[node].tasks:
            self._find("wrong", f"{node} is drained, but still has tasks")

    def evicted(self, task, decision):
        taker = self._given.requests.get(attempt_of(decision["by"]), {}) if decision["reason"] == "replaced" else {}
        if (decision.get("handover") == "start_first") != (taker.get("handover") == "start_first"):
            self._find("wrong", f"{task} is evicted with another handover than was asked for")

    def _drains(self, node):
        return sum(state == "draining" for _, state in self._given.node_changes[node])
