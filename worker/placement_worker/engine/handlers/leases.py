"""Marks the nodes whose leases have lapsed as silent, and those whose grace has too as lost."""

from placement_worker.engine.state.cell_state import CellState
from placement_worker.engine.state.nodes import NodeEvent


def lapse(state: CellState) -> None:
    """Go on until none is due, the step's budget is spent, or a lost node has tasks to evict."""
    context, leases, nodes = state.context, state.leases, state.cluster.nodes
    if leases.are_stale:  # a worker's own outage must lose no node
        leases.are_stale = False
        for node in sorted(nodes.values(), key=lambda node: node.health != "alive"):
            leases.start(node, context.now)
    while leases.earliest <= context.leases_until:
        is_loss = leases.lapses.earliest > context.leases_until  # lapses go first, as they may show an outage
        for node_id in sorted((leases.losses if is_loss else leases.lapses).first()):
            state.stopping.expire_on(node_id, context.now)
            node = state.nodes.upsert(node_id, {"health": "lost" if is_loss else "silent"})
            state.decisions.status(node)
            leases.start(node, context.now)
            if is_loss and (node.tasks or node_id in state.disruptions.by_node):
                state.nodes.unfinished = NodeEvent(node_id)
                return
            if context.allowance <= 0:
                return
