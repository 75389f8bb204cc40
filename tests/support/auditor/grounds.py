"""Every failure and eviction needs grounds for its reason."""

from collections import defaultdict
from datetime import datetime, timedelta

from tests.support.auditor.inputs import attempt_of, gang_of, least_members, queue_of, replaced_by
from tests.support.auditor.progress import LOSSES

MAX_WAITING = 1_000_000
FOR_ROOM = ("preempted", "reclaimed")


class Grounds:
    def __init__(self, given, ledger, progress, health, find):
        self._given, self._ledger, self._progress, self._find = given, ledger, progress, find
        self._health = health
        # These three hold one round's decisions.
        self._evictions = defaultdict(list)  # by the task that they make room for
        self._failed_gangs, self._failed_with_gang = set(), []

    def failed(self, task, decision):
        request, reason = self._given.requests[task], decision["reason"]
        is_grounded = False
        match reason:
            case "cancelled" if task in self._given.cancelled_at:
                self._progress.reach(self._given.cancelled_at[task])
                is_grounded = True
            case "deadline_exceeded":
                is_grounded = "deadline" in request or request.get("timeout") != 0
            case "max_rounds_exceeded":
                limits = {request["max_rounds"]} if "max_rounds" in request else self._given.policy_max_rounds
                is_grounded = any(0 < limit <= decision["rounds"] for limit in limits)
            case "overloaded":
                is_grounded = len(self._given.requests) - len(self._ledger.answered) >= MAX_WAITING
            case "gang_failed" if "gang" in request:
                self._failed_with_gang.append(task)
                return
        if not is_grounded:
            self._find("wrong", f"{task} failed as {reason} without grounds")
        self._failed_gangs.add(gang_of(request))

    def evicted(self, task, decision):
        reason = decision["reason"]
        by = attempt_of(decision["by"]) if "by" in decision else None
        victim, taker = self._given.requests[task], self._given.requests.get(by)
        is_grounded = False
        if self._health.explains(task, decision["node"], reason):
            is_grounded = True
        elif reason in LOSSES:
            is_grounded = self._progress.losing(decision["node"], reason)
        elif reason == "runtime_exceeded" and task in self._ledger.assigned_at:
            ran_for = datetime.fromisoformat(decision["time"]) - self._ledger.assigned_at[task]
            is_grounded = ran_for >= timedelta(seconds=victim["max_runtime"])
        elif reason == "preempted" and taker and taker.get("preempts", True):
            is_grounded = victim.get("preemptible") and victim.get("priority", 0) < taker.get("priority", 0)
        elif reason == "reclaimed" and taker and taker.get("preempts", True):
            is_lower = victim.get("priority", 0) < taker.get("priority", 0)
            is_grounded = victim.get("preemptible") and queue_of(victim) != queue_of(taker) and not is_lower
        elif reason == "replaced" and taker:
            is_grounded = (by[0] == task[0] and by[1] > task[1]) or replaced_by(taker) == task
        if not is_grounded:
            self._find("wrong", f"{task} was evicted from {decision['node']} as {reason} without grounds")
        if taker:
            self._evictions[by].append(decision)

    def assigned(self, task, node):
        evictions = [eviction for eviction in self._evictions.pop(task, ()) if eviction["reason"] in FOR_ROOM]
        preempted = [eviction for eviction in evictions if not self._share_a_limit(task, attempt_of(eviction))]
        gangs = {attempt_of(eviction): gang_of(self._given.requests[attempt_of(eviction)]) for eviction in preempted}
        gangs_on_node = {gangs[attempt_of(eviction)] for eviction in preempted if eviction["node"] == node} - {None}
        for eviction in preempted:
            if eviction["node"] != node and gangs[attempt_of(eviction)] not in gangs_on_node:
                self._find("wrong", f"{attempt_of(eviction)} was preempted for {task}, which went to another node")
        for gang in gangs_on_node:
            left = self._ledger.placed_members(gang)
            lost_elsewhere = any(gangs[attempt_of(each)] == gang and each["node"] != node for each in preempted)
            if left and (lost_elsewhere or len(left) < least_members(self._given.requests[left[0]])):
                self._find("wrong", f"gang {gang} was preempted in part: {left} stayed")

    def _share_a_limit(self, *tasks):
        """Room under a limit is made on any node."""
        queues, limited = [queue_of(self._given.requests[task]) for task in tasks], self._given.limited_queues
        tops = [*limited, *queues] if "*" in limited else limited
        return any(all(f"{queue}/".startswith(f"{top}/") for queue in queues) for top in tops)

    def end_round(self, kind):
        for by, evictions in self._evictions.items():
            self._find(kind, f"{attempt_of(evictions[0])} was evicted for {by}, which was not assigned in that round")
        for task in self._failed_with_gang:
            if gang_of(self._given.requests[task]) not in self._failed_gangs:
                self._find(kind, f"{task} failed with its gang, but no member failed by itself")
        self._evictions.clear()
        self._failed_gangs.clear()
        self._failed_with_gang.clear()
