"""Nodes that fall silent, are lost, and report again."""

from tests.oracle.reference.state import reached

FEWEST_FOR_A_FAULT = 3


def leased(cell):
    return [node for node in cell.nodes.values() if node.lease and node.is_up]


def review_network(cell):
    """After any change to who is leased or silent."""
    silent = [node for node in leased(cell) if node.health == "silent"]
    was_faulty = cell.network_is_faulty
    cell.network_is_faulty = len(silent) >= FEWEST_FOR_A_FAULT and 2 * len(silent) > len(leased(cell))
    if was_faulty and not cell.network_is_faulty:
        for node in silent:
            node.timed_from = cell.now


def set_health(cell, node, health):
    node.health, node.timed_from = health, cell.now
    cell.record("node.status", node=node.id, status=health)


def renew(cell, node):
    """Once the update's fields are applied."""
    if node.health != "alive" and node.state != "down":
        set_health(cell, node, "alive")
    node.health, node.timed_from = "alive", cell.now
    if node.is_up and node.up_since is None:
        node.up_since = cell.now
    review_network(cell)


def start_afresh(cell):
    for node in cell.nodes.values():
        node.timed_from = cell.now


def due_at(cell, node):
    """When a leased node's health next gets worse, if it hears nothing."""
    if node.health == "alive":
        time = node.timed_from + node.lease
    elif cell.policy.lease_grace and not cell.network_is_faulty:
        time = node.timed_from + cell.policy.lease_grace
    else:
        return None
    return time if cell.input_time is None or time <= cell.input_time else None


def due(cell, health):
    nodes = [node for node in leased(cell) if node.health == health and reached(cell.now, due_at(cell, node))]
    return sorted(nodes, key=lambda node: (due_at(cell, node), node.id))


def lapse(cell):
    if cell.behind:
        return
    for node in due(cell, "alive"):
        set_health(cell, node, "silent")
    review_network(cell)
    for node in due(cell, "silent"):
        set_health(cell, node, "lost")
        cell.empty(node)
        cell.review_gangs()
