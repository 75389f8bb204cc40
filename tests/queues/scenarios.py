"""Seeded cells with more demand than room. Amounts are whole numbers, nothing times out, and `at` is in seconds."""

import random

TREES = (
    ("a", "b"),
    ("a", "b", "c", "default"),
    ("p/a", "p/b", "q"),
    ("p/a", "p/b", "p/c", "q/a", "q/b"),
    ("p/a/x", "p/a/y", "p/b", "q"),
)
WEIGHTS = (0.3, 1, 1, 2, 3, 10)


def path(queue):
    parts = queue.split("/")
    return ["/".join(parts[:length]) for length in range(1, len(parts) + 1)]


def random_tree(chance, leaves, capacity):
    """It lists every queue. The guarantees fit the cell, and each limit leaves room for those below it."""
    tree = {name: {"weight": chance.choice(WEIGHTS)} for leaf in leaves for name in path(leaf)}
    for leaf in leaves:
        named = [name for name in capacity if chance.random() < 0.5]
        tree[leaf]["guarantee"] = {name: chance.randint(1, max(1, capacity[name] // len(leaves))) for name in named}
    for queue, settings in tree.items():
        if chance.random() < 0.25:
            name = chance.choice(list(capacity))
            below = sum(tree[leaf]["guarantee"].get(name, 0) for leaf in leaves if queue in path(leaf))
            settings["limit"] = {name: below + chance.randint(0, capacity[name] // 2)}
    return tree


def opening(chance, nodes, leaves, **policy):
    capacity = {name: sum(node[name] for node in nodes) for name in nodes[0]}
    policy |= {"timeout": 0, "reclaim_after": chance.choice((0, 5, 30))}
    events = [{"type": "policy.update", "queues": random_tree(chance, leaves, capacity), **policy}]
    events += [{"type": "node.update", "node": f"n{index}", "resources": node} for index, node in enumerate(nodes)]
    return [event | {"at": 0} for event in events], capacity


def job(chance, name, queue, resources, priorities):
    """A few tasks that are alike, which may be a gang."""
    size = chance.choice((1, 1, 2, 3, 4))
    request = {"type": "task.request", "job": name, "queue": queue, "priority": chance.choice(priorities)}
    request["preemptible"] = chance.random() < 0.85
    request["resources"] = {each: chance.choice((1, 1, 2, 3, 5)) for each in resources if chance.random() < 0.85}
    if size > 1 and chance.random() < 0.5:
        request["gang"] = {"name": "g", "size": size, "min": chance.choice((size, chance.randint(1, size)))}
    return [request | {"task": f"{name}-{index}"} for index in range(size)]


def mixed_demand(seed, reserve_after=0, changes=False):
    """Jobs of any size and priority. With `changes`, some of them end and the policy is replaced."""
    chance = random.Random(seed)
    leaves, resources = chance.choice(TREES), chance.choice((("cpu",), ("cpu", "disk")))
    nodes = [{name: chance.choice((5, 6, 8, 12)) for name in resources} for _ in range(chance.randint(1, 4))]
    reclaim, priorities = chance.choice(("fair", "fair", "guarantee")), chance.choice(((0,), (0, 0, 1), (0, 1, 2)))
    events, capacity = opening(chance, nodes, leaves, reclaim=reclaim, reserve_after=reserve_after)
    now, jobs = 0, []
    for index in range(chance.randint(6, 12 + 3 * len(nodes))):
        now += chance.choice((0, 1, 7, 40))
        jobs.append(job(chance, f"j{index}", chance.choice(leaves), resources, priorities))
        events += [request | {"at": now} for request in jobs[-1]]
        if changes and chance.random() < 0.25:
            now += 3
            events += [{"type": "task.release", "task": each["task"], "at": now} for each in chance.choice(jobs)]
        if changes and chance.random() < 0.1:
            now += 3
            events.append({"type": "policy.update", "queues": random_tree(chance, leaves, capacity), "at": now})
    return events


def standing_demand(seed):
    """Each queue, at a time of its own, asks for more equal tasks than the cell holds."""
    chance = random.Random(seed)
    leaves, size = chance.choice(TREES), chance.choice((1, 2, 3))
    nodes = [{"cpu": size * chance.randint(3, 8)} for _ in range(chance.randint(2, 4))]
    events, capacity = opening(chance, nodes, leaves, reserve_after=chance.choice((0, 10)))
    for queue in leaves:
        request = {"type": "task.request", "queue": queue, "preemptible": True, "resources": {"cpu": size}}
        request["at"] = chance.choice((0, 1, 20, 100, 500))
        events += [request | {"task": f"{queue}-{index}"} for index in range(capacity["cpu"] // size + 1)]
    return events
