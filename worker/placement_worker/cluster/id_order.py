"""The nodes in the order of their ids, which breaks every tie."""

from array import array
from bisect import bisect_left

import numpy as np

from placement_worker.cluster.columns import Column


class IdOrder:
    def __init__(self) -> None:
        self._ids: list[str] = []
        self._rows = array("q")
        self._column: Column | None = None

    def add(self, node_id: str, row: int) -> None:
        index = bisect_left(self._ids, node_id)
        self._ids.insert(index, node_id)
        self._rows.insert(index, row)
        self._column = None

    def remove(self, node_id: str) -> None:
        index = bisect_left(self._ids, node_id)
        del self._ids[index], self._rows[index]
        self._column = None

    @property
    def rows(self) -> Column:
        if self._column is None:
            self._column = np.array(self._rows, np.intp)
        return self._column
