"""Reasons in a few words. Tasks that wait for one rule get the same words, wherever it stands in their requests."""

from typing import Any
from zlib import crc32

from placement_worker.cluster.selectors import TaskSelector
from placement_worker.events.model import TaskRequest
from placement_worker.events.operators import describe
from placement_worker.events.values import attribute_name

_WORDS = {
    # Checks.
    "state": "no node takes new tasks",
    "taint": "a taint that it doesn't tolerate",
    "shunned": "shunned by placed tasks",
    "revocable": "needs a revocable pool",
    "ports": "short of ports",
    "reserved": "the room is reserved for a task further ahead",
    "within": "must be beside its gang",
    "no nodes": "the cell has no nodes",
    # Other causes of a wait.
    "preferred_node": "holds out for its preferred node",
    "gang_incomplete": "its gang lacks members",
    "gang_no_fit": "its gang doesn't fit as a whole",
    "unknown_node": "its node is down or unknown",
    "queue_limit": "its queue is at a limit",
    "queue_guarantees": "the room is guaranteed to other queues",
    "disruption_budget": "waits for its disruption budget",
    "other": "other reasons",
    # Ends.
    "deadline_exceeded": "its deadline passed",
    "max_rounds_exceeded": "it ran out of rounds",
    "gang_failed": "another member of its gang failed",
    "overloaded": "too many tasks were waiting",
    "invalid": "its request was invalid",
    "node_down": "its node went down",
    "node_removed": "its node was removed",
    "revoked": "its node lost the resource",
    "reclaimed": "reclaimed by another queue",
    "runtime_exceeded": "it ran past its max_runtime",
}


def title(code: str, request: TaskRequest) -> str:
    """`code` is a `main_reason`, or the reason of a failure or an eviction."""
    kind, _, part = code.partition(":")
    if kind == "resource":
        return f"short of {part}"
    if code == "role":
        return f"no node is open to role {request.spec.role}"
    rules = request.spec.constraints if kind == "constraint" else request.spec.args(kind)
    if part.isdecimal() and int(part) < len(rules):
        words = _rule(kind, rule := rules[int(part)])
        # Two long rules may differ only in the part that is left out.
        return f"{words} (rule {crc32(repr(rule).encode(errors='replace')):08x})" if "..." in words else words
    return _WORDS.get(code) or (code if " " in code else code.replace("_", " "))


def _rule(kind: str, rule: Any) -> str:
    if kind == "constraint":
        return f"needs {describe(rule)}"
    if kind == "distinct":
        return f"at most {rule.limit} of its {rule.scope} for each {attribute_name(rule.by)}"
    if kind == "neighbors":
        count = f"at least {rule.min}" if rule.max is None else f"{rule.min} to {rule.max}" if rule.max else "no"
        return f"needs {count} tasks {rule.selector.describe()} on its {attribute_name(rule.by)}"
    if kind == "skew":
        counted = "its job" if rule.match is None else f"tasks {TaskSelector(None, rule.match).describe()}"
        return f"keeps {counted} within a skew of {rule.max} by {attribute_name(rule.by)}"
    return kind
