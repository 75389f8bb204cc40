"""What one cell's input asks for, worked out from the input and its rejections alone."""

from collections import defaultdict
from typing import NamedTuple

UPDATABLE = ("labels", "preemptible", "priority", "queue", "resources", "timeout")


class Position(NamedTuple):
    stream: tuple  # a topic and a partition: only there do records keep their order
    index: int


class Step(NamedTuple):
    """What holds once the worker has applied a record."""

    answered: tuple | None = None  # this attempt no longer waits
    over: tuple | None = None  # this attempt neither waits nor is placed
    why: str = ""
    node: str | None = None
    state: str | None = None  # the node's new state, or "removed"


class Update(NamedTuple):
    """A `task.update` that was not rejected."""

    task: tuple
    position: Position
    values: dict  # without the stale ones
    is_forced: bool


def attempt_of(reference):
    return (reference, 0) if isinstance(reference, str) else (reference["task"], reference.get("attempt", 0))


def gang_of(request):
    return (request.get("job"), request["gang"]["name"]) if "gang" in request else None


def queue_of(event):
    return event.get("queue", "default")


def least_members(request):
    return request["gang"].get("min", request["gang"]["size"])


def replaced_by(request):
    return attempt_of(request["replaces"]) if "replaces" in request else None


class CellInput:
    def __init__(self, find):
        self._find = find
        self.streams = defaultdict(list)
        self.requests = {}  # those that the worker must accept, by (task, attempt)
        # Attempt to the position of its first request, of its first release, and of the first record that cancels it.
        self.asked_at, self.released_at, self.cancelled_at = {}, {}, {}
        self.nodes = {}  # id to the update that gives its resources
        self.node_changes = defaultdict(list)  # id to its (position, state), in order
        self.updates = []
        self.asked_to_move = set()
        self.leased_nodes = set()
        self.bad_gpus = defaultdict(list)  # node to its (position, devices), in order
        self.policy_max_rounds = set()
        self.limited_queues = set()  # those that any policy gives a limit
        self._highest_known, self._last_accepted = {}, {}
        self._state_versions, self._field_versions = {}, {}

    def note(self, source, event, rejection):
        """Takes the records of a partition in order. `rejection` is the code that the record got, if any."""
        stream = source[:2]
        position = Position(stream, len(self.streams[stream]))
        is_duplicate = event["type"] == "task.request" and rejection == "duplicate"
        is_refused_update = event["type"] == "task.update" and rejection in ("unknown_task", "conflict")
        if rejection and not is_duplicate and not is_refused_update:
            self._find("wrong", f"valid input was rejected as {rejection}: {event}")
        step = None
        match event["type"]:
            case "task.request":
                step = self._request(event, position, is_duplicate)
            case "task.update":
                step = self._update(attempt_of(event), event, position, rejection)
            case "task.release":
                step = self._release(attempt_of(event), position)
            case "move.request":
                self.asked_to_move.add(attempt_of(event))
            case "node.update" | "node.remove":
                step = self._node(event["node"], event, position)
            case "policy.update":
                self.policy_max_rounds.add(event.get("max_rounds", 0))
                self.limited_queues |= {name for name, queue in event.get("queues", {}).items() if queue.get("limit")}
        self.streams[stream].append(step or Step())

    def _request(self, event, position, is_rejected):
        name, attempt = task = attempt_of(event)
        if task in self.requests and task not in self.released_at:
            # A copy is ignored while its attempt lives, so only the ledger can judge its rejection.
            return Step(over=task, why="was rejected as a duplicate") if is_rejected else None
        if attempt <= self._highest_known.get(name, -1):
            if not is_rejected:
                self._find("lost", f"a request for {task} came too late and was not rejected")
            return None
        if is_rejected:
            self._find("wrong", f"the first request for {task} was rejected as a duplicate")
        self.requests[task], self.asked_at[task] = event, position
        earlier = self._last_accepted.get(name)
        self._highest_known[name], self._last_accepted[name] = attempt, task
        if not earlier:
            return None
        self.cancelled_at.setdefault(earlier, position)
        return Step(answered=earlier, why="has a later attempt")

    def _update(self, task, event, position, rejection):
        if task not in self.requests:
            if not rejection:
                self._find("lost", f"an update of the unknown {task} was not rejected")
        elif rejection == "unknown_task":
            return Step(over=task, why="was unknown to an update")
        elif not rejection:
            values = {name: event[name] for name in UPDATABLE if name in event}
            if (version := event.get("version")) is not None:
                seen = self._field_versions.setdefault(task, {})
                values = {name: value for name, value in values.items() if version > seen.get(name, version - 1)}
                seen |= dict.fromkeys(values, version)
            self.updates.append(Update(task, position, values, event.get("force", False)))
        return None

    def _release(self, task, position):
        name, attempt = task
        self._highest_known[name] = max(attempt, self._highest_known.get(name, -1))
        self.released_at.setdefault(task, position)
        self.cancelled_at.setdefault(task, position)
        return Step(over=task, why="was released") if task in self.requests else None

    def _node(self, node, event, position):
        if "resources" in event:
            self.nodes[node] = event
        if event.get("lease"):
            self.leased_nodes.add(node)
        if "bad_gpus" in event:
            self.bad_gpus[node].append((position, set(event["bad_gpus"])))
        changes = self.node_changes[node]
        is_new = not changes or changes[-1][1] == "removed"
        state = "removed" if event["type"] == "node.remove" else event.get("state", "ready" if is_new else None)
        if state is None:
            return None
        if (version := event.get("version")) is not None:
            if version <= self._state_versions.get(node, version - 1):
                return None
            self._state_versions[node] = version
        changes.append((position, state))
        return Step(node=node, state=state)
