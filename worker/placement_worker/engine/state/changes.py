"""Which of a cell's stored records are out of date."""


class Changed:
    """The keys of the records to write. Dictionaries serve as sets that keep their order."""

    __slots__ = ("failures", "mix", "nodes", "policy", "queues", "stopping", "tasks")

    def __init__(self) -> None:
        self.policy: dict[tuple[()], None] = {}
        self.nodes: dict[str, None] = {}
        self.tasks: dict[str, None] = {}
        self.stopping: dict[tuple[str, int], None] = {}
        self.failures: dict[tuple[str, str], None] = {}
        self.queues: dict[str, None] = {}
        self.mix: dict[int, None] = {}

    def __bool__(self) -> bool:
        return bool(
            self.tasks or self.nodes or self.policy or self.stopping or self.failures or self.mix or self.queues
        )

    def clear(self) -> None:
        for keys in (self.policy, self.nodes, self.tasks, self.stopping, self.failures, self.mix, self.queues):
            keys.clear()
