"""An undo log. Replacements, preemptions and gangs are tried on the real cluster, then kept or rolled back whole."""

from placement_worker.cluster.columns import NO_ROW
from placement_worker.cluster.task import Task
from placement_worker.engine.gangs import replaced_by
from placement_worker.engine.state import CellState
from placement_worker.events.decisions import EvictionReason

Mark = tuple[int, int]


class Trial:
    def __init__(self, state: CellState) -> None:
        self.lifted: list[tuple[Task, EvictionReason, Task]] = []  # with the task that each makes room for
        self.ports_lifted: dict[int, list[int]] = {}  # by row: the ports that those tasks held
        self.seated: list[Task] = []
        self._state, self._cluster = state, state.cluster

    def lift(self, task: Task, reason: EvictionReason, by: Task) -> None:
        self._cluster.book(task, -1)
        self.lifted.append((task, reason, by))
        if ports := task.held_ports:
            self.ports_lifted.setdefault(task.row, []).extend(ports)

    def lift_replaced(self, task: Task) -> None:
        for old in replaced_by(task.request, self._cluster.placed):
            self.lift(old, "replaced", task)

    def seat(self, task: Task) -> None:
        self._cluster.book(task, 1)
        self.seated.append(task)

    def mark(self) -> Mark:
        return len(self.lifted), len(self.seated)

    def roll_back(self, mark: Mark = (0, 0)) -> None:
        while len(self.seated) > mark[1]:
            task = self.seated.pop()
            self._cluster.book(task, -1)
            task.row, task.gpus, task.ports, task.pooled = NO_ROW, (), (), ()
        while len(self.lifted) > mark[0]:
            task = self.lifted.pop()[0]
            self._cluster.book(task, 1)
            if ports := task.held_ports:
                del self.ports_lifted[task.row][-len(ports) :]

    def commit(self) -> None:
        """Publish the evictions, then the assignments."""
        state = self._state
        for task in self.seated:
            state.stop_waiting(task)
        for task, reason, by in self.lifted:
            state.evicted(task, reason, by.ref)
        for task in self.seated:
            state.assigned(task)
        self.lifted.clear()
        self.ports_lifted.clear()
        self.seated.clear()
