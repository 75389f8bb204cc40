"""The placed tasks that have a `max_runtime`, in the order in which they must end."""

from collections.abc import Iterator

from sortedcontainers import SortedList

from placement_worker.cluster.task import NEVER, Task


class Promises:
    def __init__(self) -> None:
        self._entries: SortedList[tuple[int, int, str, int]] = SortedList()
        self.earliest = NEVER

    def __len__(self) -> int:
        return len(self._entries)

    def book(self, task: Task, sign: int) -> None:
        entry = task.ends_at, task.order, task.request.task, task.row
        if sign > 0:
            self._entries.add(entry)
        else:
            self._entries.remove(entry)
        self.earliest = self._entries[0][0] if self._entries else NEVER

    @property
    def first(self) -> str:
        """The id of the task that must end next."""
        return self._entries[0][2]

    def time_of(self, index: int) -> int:
        return self._entries[index][0]

    def count_by(self, time: int) -> int:
        return self._entries.bisect_left((time + 1, -1, "", 0))

    def rows_between(self, after: int, up_to: int) -> Iterator[int]:
        return (entry[3] for entry in self._entries.islice(self.count_by(after), self.count_by(up_to)))
