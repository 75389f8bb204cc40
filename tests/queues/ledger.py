"""Who waits and who runs where, from the input and the decisions alone. It shares nothing with engine or oracle."""

from collections import Counter

from tests.queues.scenarios import path


def total(requests):
    return sum((Counter(request["resources"]) for request in requests), Counter())


def band(request):
    return request["preemptible"], -request.get("priority", 0)


def mates(request, requests):
    return [each for each in requests if "gang" in request and each.get("job") == request["job"]]


class Ledger:
    """A task is its request. That of a placed one also has its `node`."""

    def __init__(self):
        self.policy, self.nodes = {}, {}
        self.waiting, self.placed = {}, {}  # by task id, oldest first

    def note(self, event):
        match event["type"]:
            case "policy.update":
                self.policy |= event
            case "node.update":
                self.nodes[event["node"]] = Counter(event["resources"])
            case "task.request":
                self.waiting[event["task"]] = event
            case "task.assigned":
                self.placed[event["task"]] = self.waiting.pop(event["task"]) | {"node": event["node"]}
            case "task.failed":
                del self.waiting[event["task"]]
            case "task.evicted" | "task.released":
                del self.placed[event["task"]]

    def setting(self, queue, name):
        return self.policy["queues"][queue].get(name, {})

    def capacity(self):
        return sum(self.nodes.values(), Counter())

    def units(self):
        """What could be placed next: lone tasks, extras, and the members that each complete gang needs."""
        for request in self.waiting.values():
            members = mates(request, self.waiting.values())
            missing = members and request["gang"]["min"] - len(mates(request, self.placed.values()))
            if not members or missing <= 0:
                yield [request]
            elif request is members[0] and len(members) >= missing:
                yield members[:missing]

    def guaranteed(self, queue, unit=()):
        """The ids of its guaranteed tasks, with the unit placed now."""
        line = sorted([*(each for each in self.placed.values() if each["queue"] == queue), *unit], key=band)
        left, found = dict(self.setting(queue, "guarantee")), set()
        for request in line:
            core = mates(request, line)[: request["gang"]["min"]] if "gang" in request else [request]
            if request is core[0] or (request not in core and core[0]["task"] in found):
                entry = core if request in core else [request]
                needs = total(entry)
                if needs.keys() & left.keys() and all(needs[name] <= left[name] for name in left):
                    left = {name: left[name] - needs[name] for name in left}
                    found |= {each["task"] for each in entry}
        return found

    def all_guaranteed(self):
        return {task for queue in self.policy["queues"] for task in self.guaranteed(queue)}

    def passes_a_limit(self, unit, placed):
        needs = total(unit)
        for queue in path(unit[0]["queue"]):
            use = total(each for each in placed if queue in path(each["queue"])) + needs
            if any(needs[name] and use[name] > most for name, most in self.setting(queue, "limit").items()):
                return True
        return False

    def takes_from_guarantees(self, unit):
        own, queues = unit[0]["queue"], self.policy["queues"]
        firm = [each for each in [*self.placed.values(), *unit] if not each["preemptible"]]
        for name in () if unit[0]["preemptible"] else total(unit):
            use = {queue: total(each for each in firm if each["queue"] == queue)[name] for queue in queues}
            owed = {queue: self.setting(queue, "guarantee").get(name, 0) for queue in queues}
            is_short = sum(max(use[queue], owed[queue]) for queue in queues) > self.capacity()[name]
            if is_short and use[own] > owed[own] and sum(owed.values()) > owed[own]:
                return True
        return False

    def could_start(self, unit, placed):
        """Whether it would be admitted and have room if only those were placed. A gang's members are alike."""
        places = 0
        for node, size in self.nodes.items():
            free = size - total(each for each in placed if each["node"] == node)
            places += min((free[name] // need for name, need in unit[0]["resources"].items()), default=len(unit))
        return places >= len(unit) and not self.passes_a_limit(unit, placed) and not self.takes_from_guarantees(unit)
