"""What `defrag` reads beyond free resources: the room on each GPU, and which nodes are alike."""

from collections.abc import Hashable, Sequence

import numpy as np

from placement_worker.cluster.change_log import ChangeLog, Cursor
from placement_worker.cluster.columns import Column, grown
from placement_worker.cluster.node import Node
from placement_worker.cluster.task import NEVER
from placement_worker.events.model import UNIT

WHOLE = UNIT
"""A *gap* below this is the room on a partly used GPU. `WHOLE + n` is n unused GPUs."""


class GpuStates:
    def __init__(self, nodes: Sequence[Node | None], log: ChangeLog) -> None:
        self.gaps: Column = np.zeros((2, 0), np.intp)
        """`gaps[:, row]` is its unused GPUs, then each partly used one, then zeros, of which there is at least one."""
        self.gpu_room: Column = np.zeros(0, np.int64)
        self.least_share: Column = np.zeros(0, np.float64)  # free ÷ capacity of the resource that is most used
        self.resource_count: Column = np.zeros(0, np.int64)
        self._codes: Column = np.zeros(0, np.intp)  # rows with one code have the same capacity and the same room
        self._code_of: dict[Hashable, int] = {}
        self._nodes, self._log, self._changes = nodes, log, Cursor(log)

    def refresh(self, length: int) -> None:
        changed = self._changes.read(NEVER)
        if changed is None or not len(self._codes):
            changed, self._changes = list(range(len(self._nodes))), Cursor(self._log)
        if length > len(self._codes):
            self.gaps = np.pad(self.gaps, ((0, 0), (0, length - len(self._codes))))
            self.gpu_room, self.least_share = grown(self.gpu_room, length), grown(self.least_share, length)
            self.resource_count, self._codes = grown(self.resource_count, length), grown(self._codes, length)
        for row in set(changed):  # the order changes which code a state gets, and nothing else
            self._write(row, self._nodes[row] or Node(""))
        if len(self._code_of) > 2 * length:  # most of these states are past
            states = list(self._code_of)
            current, self._codes = np.unique(self._codes, return_inverse=True)
            self._code_of = {states[old]: new for new, old in enumerate(current.tolist())}

    def twins(self) -> Column:
        """For each row in use, one row that stands for all those in the same state."""
        codes = self._codes[: len(self._nodes)]
        leaders = np.empty(len(self._code_of), np.intp)
        leaders[codes] = np.arange(len(codes))
        twins: Column = leaders[codes]
        return twins

    def _write(self, row: int, node: Node) -> None:
        whole = node.gpu_free.count(UNIT)
        partial = sorted([room for room in node.gpu_free if 0 < room < UNIT])
        padding = len(self.gaps) - 1 - len(partial)
        if padding < 1:
            self.gaps = np.pad(self.gaps, ((0, 1 - padding), (0, 0)))
            padding = 1
        self.gaps[:, row] = [WHOLE + whole, *partial, *[0] * padding]
        self.gpu_room[row] = whole * UNIT + sum(partial)
        free = node.free
        self.least_share[row] = min([free[name] / size for name, size in node.usable], default=0)
        self.resource_count[row] = len(node.usable)
        state = (node.usable, node.revocable, whole, *partial, *free, *free.values())
        self._codes[row] = self._code_of.setdefault(state, len(self._code_of))
