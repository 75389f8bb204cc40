"""Which of a cell's stored records are out of date."""


class Changed:
    """The keys of the records to write. Dictionaries serve as sets that keep their order."""

    __slots__ = ("_all", "disruptions", "failures", "mix", "moves", "nodes", "policy", "queues", "stopping", "tasks")

    def __init__(self) -> None:
        self.policy: dict[tuple[()], None] = {}
        self.nodes: dict[str, None] = {}
        self.tasks: dict[str, None] = {}
        self.stopping: dict[tuple[str, int], None] = {}
        self.failures: dict[tuple[str, str], None] = {}
        self.queues: dict[str, None] = {}
        self.disruptions: dict[tuple[str, int], None] = {}
        self.moves: dict[str, None] = {}
        self.mix: dict[int, None] = {}
        self._all = [getattr(self, name) for name in self.__slots__ if name != "_all"]

    def __bool__(self) -> bool:
        return bool(self.tasks) or any(self._all)

    def clear(self) -> None:
        for keys in self._all:
            keys.clear()
