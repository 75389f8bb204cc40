"""Ties the ledger to the input, so that a release or a node's loss is judged at the point where it was applied.

Partitions have no order between them, so the ledger only gives bounds on how far the worker had read each:
  - at least to the cause of any decision so far, such as the request of a task that is assigned;
  - at most to the first record whose effect is not yet in the ledger, such as the release of a task that is placed.
"""

from collections import Counter

from tests.support.auditor.inputs import Position

LOSSES = {"node_down": "down", "node_removed": "removed"}


class Progress:
    def __init__(self, given, ledger, find):
        self._given, self._ledger, self._find = given, ledger, find
        self._at_least, self._at_most = Counter(), Counter()  # stream to a count of records
        self._states = {}  # of the nodes, as of the lower bound
        self._filled_by = {}  # node to the upper bound when it last went from empty to occupied
        self._loss = None  # the node, reason and position of the loss whose evictions are under way

    def reach(self, position, kind="wrong"):
        """The worker has applied every record before this one."""
        stream, end = position
        for index in range(self._at_least[stream], end):
            step = self._given.streams[stream][index]
            if debt := self._debt(step):
                self._find(kind, debt)
            if step.node:
                self._states[step.node] = step.state
                if step.state in LOSSES.values() and not self._may_have_filled_since(step.node, index):
                    self._expect_empty(step.node, kind)
        self._at_least[stream] = max(self._at_least[stream], end)

    def complete(self, position):
        """The worker has applied this record too."""
        self.reach(Position(position.stream, position.index + 1))

    def assigning(self, task, node):
        if self._states.get(node) != "ready":
            position = self._next_change(node, "ready")
            if position and position.index < self._upper_bound(position.stream):
                self.complete(position)
            else:
                self._find("wrong", f"{task} is assigned to {node}, which is {self._states.get(node, 'not ready')}")
        if not self._ledger.rooms[node].tasks:
            self._filled_by[node] = self._upper_bound(self._given.node_changes[node][0][0].stream)

    def losing(self, node, reason):
        """Whether the input has a loss left that accounts for this eviction."""
        if not self._loss and (position := self._next_change(node, LOSSES[reason])):
            self.reach(position)
            self._loss = node, reason, position
        return self._loss is not None

    def has_loss_ahead(self, node):
        return any(self._next_change(node, state) for state in LOSSES.values())

    def possible_values(self, changes, first):
        """Which values of a field may be in force, given its (position, value) in order."""
        values = [first]
        for at, value in changes:
            if at.index < self._at_least[at.stream]:
                values = [value]
            elif at.index < self._upper_bound(at.stream):
                values.append(value)
        return values

    def before(self, decision):
        """A lost node's evictions come all together, so any other decision ends them."""
        if self._loss and self._loss[:2] != (decision.get("node"), decision.get("reason")):
            self._end_loss("wrong")

    def close(self):
        """What is still owed may yet come, so it is `lost` and not `wrong`."""
        if self._loss:
            self._end_loss("lost")
        for stream, steps in self._given.streams.items():
            self.reach(Position(stream, len(steps)), "lost")

    def _end_loss(self, kind):
        (node, reason, (stream, index)), self._loss = self._loss, None
        self._expect_empty(node, kind)
        self._states[node] = LOSSES[reason]
        self._at_least[stream] = max(self._at_least[stream], index + 1)

    def _expect_empty(self, node, kind):
        for task in self._ledger.rooms[node].tasks if node in self._ledger.rooms else ():
            self._find(kind, f"{task} is still on {node}, which is gone")

    def _may_have_filled_since(self, node, index):
        """The node may have been lost while empty and come back, with no trace in the ledger."""
        changes = self._given.node_changes[node]
        return any(state == "ready" and index < at.index < self._filled_by.get(node, 0) for at, state in changes)

    def _next_change(self, node, wanted):
        changes = self._given.node_changes[node]
        return next((at for at, state in changes if state == wanted and at.index >= self._at_least[at.stream]), None)

    def _upper_bound(self, stream):
        steps, bound = self._given.streams[stream], max(self._at_least[stream], self._at_most[stream])
        while bound < len(steps) and not self._debt(steps[bound]):
            bound += 1
        self._at_most[stream] = bound
        return bound

    def _debt(self, step):
        task = step.over or step.answered
        if task and task not in self._ledger.answered:
            return f"{task} {step.why} and still waits"
        if step.over in self._ledger.placed:
            return f"{task} {step.why} and is still placed"
        return None
