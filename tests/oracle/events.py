"""Short ways to write a history."""


def node(name, cpu=1, **fields):
    return {"type": "node.update", "node": name, "resources": {"cpu": cpu}, **fields}


def request(task, cpu=0, **fields):
    return {"type": "task.request", "task": task, "resources": {"cpu": cpu}, **fields}


def release(task, **fields):
    return {"type": "task.release", "task": task, **fields}
