"""Which cell gives way when a shard has as many as it may."""

from placement_worker.engine.cell import Cell

_FEW_RECORDS = 100


class Crowding:
    """Looks over the cells once between two calls of `reset`, and only if it is asked."""

    def __init__(self, cells: dict[str, Cell]) -> None:
        self._cells = cells
        self._idle: list[Cell] | None = None
        self._with_nodes = 0

    def reset(self) -> None:
        self._idle = None

    def pop_idle(self) -> Cell | None:
        """The cell with the oldest memories, among those that hold nothing but a few of them."""
        idle = self._look()
        while idle:
            if _is_idle(cell := idle.pop()):
                return cell
        return None

    def admit_nodes(self, most: int) -> bool:
        """Count one more cell with nodes, unless there are `most` already."""
        self._look()
        self._with_nodes += 1
        return self._with_nodes <= most

    def _look(self) -> list[Cell]:
        if self._idle is None:
            cells = self._cells.values()
            self._with_nodes = sum(bool(cell.state.cluster.nodes) for cell in cells)
            self._idle = sorted(filter(_is_idle, cells), key=lambda cell: (cell.next_forgetting_at, cell.state.name))
            self._idle.reverse()
        return self._idle


def _is_idle(cell: Cell) -> bool:
    state = cell.state
    if state.cluster.nodes or state.queue.waiting or state.policy.overrides or state.stopping.by_task:
        return False
    return 0 < len(state.ended.in_order) + len(state.nodes.removed.by_node) + len(state.failures.times) <= _FEW_RECORDS
