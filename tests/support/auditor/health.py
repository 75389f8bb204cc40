"""What silent and lost nodes, and bad GPUs, may hold. When a lease was renewed can't be told from the topics."""

FOLLOWS = {"silent": {"alive"}, "lost": {"silent"}, "alive": {"silent", "lost"}}


class Health:
    def __init__(self, given, ledger, progress, find):
        self._given, self._ledger, self._progress, self._find = given, ledger, progress, find
        self._statuses = {}
        self._may_be_cleared = set()  # going down, or being removed, ends a silence with no `node.status`
        self._emptying = None  # the lost node whose evictions are under way

    def note(self, node, status):
        if node not in self._given.leased_nodes:
            self._find("wrong", f"{node} is {status}, but has no lease")
        elif not FOLLOWS[status] & self._possible(node):
            self._find("wrong", f"{node} is {status} after being {self._statuses.get(node, 'alive')}")
        self._statuses[node] = status
        self._may_be_cleared.discard(node)
        if self._progress.has_loss_ahead(node):
            self._may_be_cleared.add(node)
        if status == "lost":
            self._emptying = node

    def before(self, decision):
        if (decision.get("node"), decision.get("reason")) != (self._emptying, "node_down"):
            self._end_loss("wrong")

    def assigning(self, task, node, gpus):
        if "alive" not in self._possible(node):
            self._find("wrong", f"{task} is assigned to {node}, which is {self._statuses[node]}")
        if all(set(gpus) & bad for bad in self._progress.possible_values(self._given.bad_gpus[node], set())):
            self._find("over-booked", f"{task} is given a bad GPU of {node}")

    def explains(self, task, node, reason):
        if reason == "revoked" and self._ledger.placed.get(task) == node:
            lists = self._progress.possible_values(self._given.bad_gpus[node], set())
            return any(self._ledger.rooms[node].gpus[task] & bad for bad in lists)
        return reason == "node_down" and node == self._emptying

    def close(self):
        self._end_loss("lost")
        for task, node in self._ledger.placed.items():
            if (lists := self._given.bad_gpus[node]) and self._ledger.rooms[node].gpus[task] & lists[-1][1]:
                self._find("lost", f"{task} is still on a bad GPU of {node}")

    def _possible(self, node):
        return {self._statuses.get(node, "alive"), *["alive"] * (node in self._may_be_cleared)}

    def _end_loss(self, kind):
        node, self._emptying = self._emptying, None
        for task in self._ledger.rooms[node].tasks if node in self._ledger.rooms else ():
            self._find(kind, f"{task} is still on {node}, which is lost")
