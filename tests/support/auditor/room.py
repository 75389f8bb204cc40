"""What each assignment holds, against what its node has."""

from collections import Counter
from decimal import Decimal
from itertools import takewhile

_UNITS = {"": 1, "m": Decimal("0.001")} | {f"{u}i": 1024**n for n, u in enumerate("KMGTP", 1)}
_UNITS |= {u: 1000**n for n, u in enumerate("kMGTP", 1)}


def amount(quantity):
    text = str(quantity)
    number = "".join(takewhile(lambda c: c in "0123456789.", text))
    return Decimal(number) * _UNITS[text[len(number) :]]


def amounts(resources):
    return {name: amount(quantity) for name, quantity in (resources or {}).items() if amount(quantity)}


class Room:
    """One node, from the update that gives its resources."""

    def __init__(self, update, find):
        self._node, self._find = update["node"], find
        self._capacity = amounts(update["resources"])
        self._port_ranges = [[int(end) for end in span.split("-")] for span in update.get("ports", ())]
        self._used, self._needs = Counter(), {}
        self.tasks = {}  # (task, attempt) to its claims
        self.gpus = {}  # (task, attempt) to its devices

    def take(self, task, request, decision):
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
        has = self._capacity
        claims = [(name, size, has.get(name, 0)) for name, size in need.items()]
        claims += [(f"GPU {gpu}", min(gpu_need, 1), int(0 <= gpu < has.get("gpu", 0))) for gpu in gpus]
        claims += [(f"port {p}", 1, int(any(r[0] <= p <= r[-1] for r in self._port_ranges))) for p in ports]
        claims += [(f"port {port}", 1, 1) for port in request.get("static_ports", ())]
        claims += [(f"job {request['job']}", 1, 1) for rule in request.get("distinct", ()) if rule == {"by": "node"}]
        for what, size, limit in claims:
            self._used[what] += size
            if self._used[what] > limit:
                self._find("over-booked", f"{what} on {self._node} is at {self._used[what]} of {limit} with {task}")
        self.tasks[task], self.gpus[task], self._needs[task] = claims, set(gpus), need

    def resize(self, task, resources, is_forced):
        old, new = self._needs[task], amounts(resources)
        if old.get("gpu") != new.get("gpu"):
            self._find("wrong", f"the GPUs of {task} change while it is placed")
        for name in old.keys() | new.keys():
            growth, limit = new.get(name, 0) - old.get(name, 0), self._capacity.get(name, 0)
            self._used[name] += growth
            if growth > 0 and self._used[name] > limit and not is_forced:
                self._find("over-booked", f"{name} on {self._node} is at {self._used[name]} of {limit} with {task}")
        others = [claim for claim in self.tasks[task] if claim[0] not in old]
        self.tasks[task] = [*others, *((name, size, self._capacity.get(name, 0)) for name, size in new.items())]
        self._needs[task] = new

    def free(self, task):
        del self.gpus[task], self._needs[task]
        for what, size, _ in self.tasks.pop(task):
            self._used[what] -= size
