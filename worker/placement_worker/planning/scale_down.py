"""`scale-down`: which of a job's tasks to stop. The best spread comes first, and then the most empty nodes.

A spread fixes how many tasks each domain loses, up to ties. So a domain is asked for few different numbers, and the
best way to break the ties can be worked out exactly, from the innermost level outwards.
"""

from collections import Counter
from collections.abc import Hashable
from itertools import zip_longest
from typing import NamedTuple

from msgspec import structs

from placement_worker.cluster.task import Task
from placement_worker.planning.board import Board
from placement_worker.planning.result import PlanError, PlanResult, UnknownJobError, counted
from placement_worker.planning.sandbox import Original, Sandbox
from placement_worker.planning.spreads import levels_of


class _Choice(NamedTuple):
    relief: tuple[int, ...]  # the spread's costs that it takes away, level by level
    emptied: int
    tasks: list[Task]


class _Domain:
    def __init__(self) -> None:
        self.reliefs: list[int] = []  # what stopping its first task takes away, then its second, and so on
        self.children: dict[Hashable, _Domain] = {}
        self.by_row: dict[int, list[Task]] = {}  # only in an innermost domain
        self.choices: dict[int, _Choice] = {}


def scale_down(original: Original, job: str, count: int) -> PlanResult:
    board = Board(Sandbox(original))
    tasks = [task for task in board.cluster.placed.values() if task.request.job == job]
    if not tasks:
        raise UnknownJobError(f"job {job!r} has no placed task in cell {original.name!r}")
    if count > len(tasks):
        raise PlanError(f"job {job!r} has only {counted(len(tasks), 'placed task')}, so {count:,} can't stop")
    residents = Counter(task.row for task in board.cluster.placed.values())
    stop = _choose(_tree(board, tasks), count, residents).tasks
    leaving = Counter(task.row for task in stop)
    frees = sorted(board.cluster.node_at(row).id for row in leaving if leaving[row] == residents[row])
    summary = (
        f"Stop {count:,} of the {counted(len(tasks), 'task')} of job {job}, to empty {counted(len(frees), 'node')}."
    )
    refs = sorted((task.ref for task in stop), key=lambda ref: ref.task)
    return PlanResult("scale-down", summary, stop=tuple(refs), frees=tuple(frees))


def _tree(board: Board, tasks: list[Task]) -> _Domain:
    """Lift the tasks one by one, and note what the engine's scorers make of each domain as it empties."""
    root = _Domain()
    for task in sorted(tasks, key=lambda it: (it.request.gang is not None, it.request.spec.priority, -it.order)):
        request, spec = task.request, task.request.spec
        spread = spec.args("spread") or tuple(each.by for each in spec.args("skew") if each.match is None)[:1]
        rules = (("spread", spread),) if spread else ()
        board.plan.lift(task)
        kind = board.kind_of(
            structs.replace(task, request=structs.replace(request, spec=structs.replace(spec, rules=rules)))
        )
        domain = root.children.setdefault((spec.group, spread) if spread else None, _Domain())
        domain.reliefs.insert(0, len(domain.reliefs))  # between groups, the largest shrinks first
        for scorer, domains in levels_of(board.cluster, kind):
            domain = domain.children.setdefault(domains.code_at[task.row], _Domain())
            domain.reliefs.append(int(scorer.cost(task.row)))
        domain.by_row.setdefault(task.row, []).append(task)
    return root


def _choose(domain: _Domain, count: int, residents: Counter[int]) -> _Choice:
    if not count:
        return _Choice((), 0, [])
    if count not in domain.choices:
        domain.choices[count] = (_among_domains if domain.children else _among_nodes)(domain, count, residents)
    return domain.choices[count]


def _among_nodes(domain: _Domain, count: int, residents: Counter[int]) -> _Choice:
    """Nodes that hold nothing else go first, and of those the ones with the fewest tasks."""
    stop, emptied = list[Task](), 0
    for row, tasks in sorted(domain.by_row.items(), key=lambda it: (residents[it[0]] > len(it[1]), residents[it[0]])):
        taken = tasks[: count - len(stop)]
        stop += taken
        emptied += len(taken) == residents[row]
    return _Choice((), emptied, stop)


def _among_domains(domain: _Domain, count: int, residents: Counter[int]) -> _Choice:
    children = list(domain.children.values())
    reliefs = sorted((relief for child in children for relief in child.reliefs), reverse=True)[:count]
    shares = {child: sum(relief > reliefs[-1] for relief in child.reliefs) for child in children}

    def gain(child: _Domain) -> tuple[list[int], int]:
        less, more = (_choose(child, shares[child] + extra, residents) for extra in (0, 1))
        return [b - a for a, b in zip_longest(less.relief, more.relief, fillvalue=0)], more.emptied - less.emptied

    while missing := count - sum(shares.values()):
        tied = [child for child in children if reliefs[-1] in child.reliefs[shares[child] : shares[child] + 1]]
        for child in sorted(tied, key=gain, reverse=True)[:missing]:
            shares[child] += 1
    parts = [_choose(child, share, residents) for child, share in shares.items()]
    inner = map(sum, zip_longest(*(part.relief for part in parts), fillvalue=0))
    stop = [task for part in parts for task in part.tasks]
    return _Choice((sum(reliefs), *inner), sum(part.emptied for part in parts), stop)
