"""Keeps the cell's nodes the same as the cluster's."""

import logging

import msgspec
from msgspec.structs import replace

from placement_worker.bridge.core.batch import Batch
from placement_worker.bridge.core.books import Books, KnownNode
from placement_worker.events.model import NodeRemove, NodeUpdate
from placement_worker.events.rejection import Rejection
from placement_worker.kubernetes.errors import UntranslatableError
from placement_worker.kubernetes.nodes import node_update
from placement_worker.kubernetes.objects import Node
from placement_worker.kubernetes.resources import PODS
from placement_worker.wire.decode import decode

log = logging.getLogger(__name__)


def mirror_node(books: Books, cell: str, name: str, node: Node | None, batch: Batch) -> None:
    """`node` is None if it is gone."""
    known, occupants = books.nodes.get(name), books.occupants.get(name, ())
    wanted = None if node is None else _translate(cell, node, known)
    if wanted is None:
        if books.nodes.pop(name, None):
            batch.nodes.append(NodeRemove(cell, None, name))
            books.changed.add_all(occupants)
    elif known is None or _differs(known.update, wanted):
        if known is None and occupants:
            batch.closed_nodes.append(_closed(wanted))
            books.changed.add_all(occupants)
        books.nodes[name] = KnownNode(wanted, books.tick)
        batch.nodes.append(wanted)


def _translate(cell: str, node: Node, known: KnownNode | None) -> NodeUpdate | None:
    try:
        update = decode(msgspec.json.encode(node_update(node) | {"cell": cell}))
    except (Rejection, UntranslatableError) as error:
        cause = error.message if isinstance(error, Rejection) else str(error)
        log.warning("no pod will be bound to this node", extra={"node": node.metadata.name, "cause": cause})
        return None if known is None else _closed(known.update)  # its pods still count for the rules of others
    assert isinstance(update, NodeUpdate)
    return update


def _closed(update: NodeUpdate) -> NodeUpdate:
    """Every pod needs one of `pods`. Unlike `cordoned`, this can't be taken for an operator's doing."""
    return replace(update, resources=tuple(each for each in update.resources or () if each[0] != PODS))


def _differs(held: NodeUpdate, wanted: NodeUpdate) -> bool:
    fields = ("labels", "resources", "taints", "zone", "region")
    return any(
        (value := getattr(wanted, name)) is not None and (value or None) != (getattr(held, name) or None)
        for name in fields
    )
