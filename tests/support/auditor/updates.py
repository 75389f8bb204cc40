"""Every `task.updated` needs an update that explains it, and every update that changes something needs one."""

from collections import Counter

from tests.support.auditor.inputs import gang_of
from tests.support.auditor.room import amounts

DEFAULTS = {"labels": {}, "preemptible": False, "priority": 0, "queue": "default", "resources": {}, "timeout": None}
GANG_FIELDS = ("preemptible", "priority", "queue")


def _differs(name, old, new):
    return amounts(old) != amounts(new) if name == "resources" else old != new


class Updates:
    def __init__(self, given, ledger, progress, find):
        self._given, self._ledger, self._progress, self._find = given, ledger, progress, find
        self._passed = Counter()  # task to how many of the cell's updates are behind it

    def note(self, task, decision):
        """From here on the task is judged by its new values."""
        ledger = self._ledger
        if task in ledger.answered and task not in ledger.placed:
            self._find("wrong", f"{task} is updated after its end")
            return
        index, update, changes = next(self._pending(task), (None, None, {}))
        if not changes or sorted(changes) != decision["fields"]:
            self._find("wrong", f"{task} has {decision['fields']} updated without grounds")
            return
        self._passed[task] = index + 1
        self._progress.reach(update.position)
        self._given.requests[task] = self._given.requests[task] | changes
        if "resources" in changes:
            if amounts(decision.get("resources")) != amounts(changes["resources"]):
                self._find("wrong", f"{task} did not get the resources of its update: {decision}")
            if task in ledger.placed:
                ledger.rooms[ledger.placed[task]].resize(task, changes["resources"], update.is_forced)

    def close(self):
        """A mate's update may have come after the task's end, and a timeout after its assignment."""
        for task in sorted({update.task for update in self._given.updates}):
            if any(update.task == task and changes.keys() - {"timeout"} for _, update, changes in self._pending(task)):
                self._find("lost", f"an update of {task} is neither published nor rejected")

    def _pending(self, task):
        request = self._given.requests[task]
        for index, update in enumerate(self._given.updates[self._passed[task] :], self._passed[task]):
            is_mate = gang_of(request) and gang_of(request) == gang_of(self._given.requests[update.task])
            names = DEFAULTS if update.task == task else GANG_FIELDS if is_mate else ()
            changes = {
                name: value
                for name, value in update.values.items()
                if name in names and _differs(name, request.get(name, DEFAULTS[name]), value)
            }
            if task in self._ledger.placed:
                changes.pop("timeout", None)
            if changes:
                yield index, update, changes
