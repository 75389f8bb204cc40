"""The use and capacity of each resource, at every instant of a simulation."""

from collections import defaultdict

from placement_worker.cluster.change_log import Cursor
from placement_worker.cluster.cluster import Cluster
from placement_worker.engine import Engine
from placement_worker.events.model import GPU
from placement_worker.simulate.series import Series


class Meter:
    """Keeps up with `Cluster.usage` by reading only the nodes that have changed."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self._cursor = Cursor(cluster.log)
        self._used: dict[str, list[int]] = {}  # by row
        self._capacity: dict[str, list[int]] = {}
        self._length = cluster.length
        for name in cluster.listed:
            capacity = cluster.capacity.amounts[name]
            used = cluster.gpu_used if name == GPU else capacity - cluster.free.amounts[name]
            self._used[name], self._capacity[name] = (used * cluster.up).tolist(), (capacity * cluster.up).tolist()
        self.used = {name: sum(column) for name, column in self._used.items()}
        self.capacity = {name: sum(column) for name, column in self._capacity.items()}

    def catch_up(self) -> bool:
        """False if too much has changed, and a new meter is needed."""
        cluster = self.cluster
        rows = self._cursor.read(16 + self._length // 8)
        if rows is None or self._length != cluster.length or self.used.keys() != cluster.listed.keys():
            return False
        for row in set(rows):
            is_up = bool(cluster.up[row])
            for name, column in self._used.items():
                capacity = used = 0
                if is_up:
                    capacity = cluster.capacity.views[name][row]
                    used = int(cluster.gpu_used[row]) if name == GPU else capacity - cluster.free.views[name][row]
                self.used[name] += used - column[row]
                self.capacity[name] += capacity - self._capacity[name][row]
                column[row], self._capacity[name][row] = used, capacity
        return True


class Usage:
    """All cells together, over the nodes that are up."""

    def __init__(self) -> None:
        self.used: defaultdict[str, Series] = defaultdict(Series)
        self.capacity: defaultdict[str, Series] = defaultdict(Series)
        self.meters: dict[str, Meter] = {}  # by cell

    def node_removed(self, cell: str) -> None:
        """The change log doesn't tell of this."""
        self.meters.pop(cell, None)

    def note(self, engine: Engine, at: int) -> bool:
        """Whether any use has changed."""
        meters: dict[str, Meter] = {}
        used, capacity = dict.fromkeys(self.used, 0), dict.fromkeys(self.used, 0)
        for cell_name, cell in engine.cells.items():
            meter = self.meters.get(cell_name)
            if meter is None or meter.cluster is not cell.state.cluster or not meter.catch_up():
                meter = Meter(cell.state.cluster)
            meters[cell_name] = meter
            for name, amount in meter.used.items():
                used[name] = used.get(name, 0) + amount
                capacity[name] = capacity.get(name, 0) + meter.capacity[name]
        self.meters = meters
        changed = False
        for name, amount in used.items():
            changed |= amount != self.used[name].last
            self.used[name].note(at, amount)
            self.capacity[name].note(at, capacity[name])
        return changed

    def shares(self) -> dict[str, Series]:
        """Each resource's use in percent, with the highest peak first."""
        shares = {name: used.percent_of(self.capacity[name]) for name, used in self.used.items()}
        return dict(sorted(shares.items(), key=lambda item: (-item[1].peak, item[0])))
