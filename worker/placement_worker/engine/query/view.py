"""Read-only views of a live cell. Looking changes no decision, even between two slices of a round."""

import msgspec
import numpy as np

from placement_worker.cluster.columns import Column
from placement_worker.cluster.node import USAGE_SCALE, Node
from placement_worker.cluster.task import BACK, NEVER, Cycle, Task
from placement_worker.engine.cell import Cell
from placement_worker.engine.context import Context
from placement_worker.engine.engine import Engine
from placement_worker.engine.query.drains import blockers
from placement_worker.engine.query.facts import (
    Blocker,
    CellInfo,
    JobInfo,
    NodeInfo,
    Page,
    PolicyInfo,
    QueueInfo,
    TaskInfo,
    Use,
    WaitingGroup,
    Why,
    plain,
)
from placement_worker.engine.query.jobs import job_infos, job_names
from placement_worker.engine.query.queues import queue_infos
from placement_worker.engine.query.reasons import Reasons
from placement_worker.engine.query.tasks import Stopping, TaskFilter, find_tasks
from placement_worker.engine.state.cell_state import CellState
from placement_worker.engine.store.cell_store import CellStore
from placement_worker.engine.store.records import CellRecord
from placement_worker.events.model import SECOND, Policy, PolicyUpdate, Spec, TaskRequest
from placement_worker.events.times import format_time
from placement_worker.wire.encode import to_wire

_MOST_SEEN = 5000
_CLASSES_EXPLAINED = 32  # each takes a pass over the nodes


def cell_names(engine: Engine) -> list[str]:
    """The cells that hold anything."""
    return sorted(name for name, cell in engine.cells.items() if not cell.state.is_unused)


def view_of(engine: Engine, name: str) -> "CellView | None":
    """None if the engine knows no such cell. One that has become empty still has its `seq`."""
    if (cell := engine.cells.get(name)) is not None:
        return CellView(cell)
    if (counters := engine.dormant.get(name)) is None:
        return None
    return empty_view(engine, name, counters)


def empty_view(engine: Engine, name: str, counters: CellRecord | None = None) -> "CellView":
    store = CellStore(CellState(name, Context(engine.context.config)))
    if counters is not None:
        store.counters.upsert((), counters)
    return CellView(Cell(store))


class CellView:
    """Each call reads the cell as it is then, so a view is good only until the engine's next step."""

    def __init__(self, cell: Cell) -> None:
        self.state = cell.state
        self._cluster = cell.state.cluster
        self._cell = cell

    def summary(self) -> CellInfo:
        state, cluster = self.state, self._cluster
        up = int(np.count_nonzero(cluster.up))
        closed = np.flatnonzero(cluster.up & ~cluster.schedulable).tolist()  # cordoned, silent or crowded
        silent = sum(cluster.node_at(row).health == "silent" for row in closed)
        down = (cluster.at_row[row] for row in np.flatnonzero(~cluster.up[cluster.every]).tolist())
        cordoned = sum(cluster.node_at(row).state in ("cordoned", "draining") for row in closed)
        return CellInfo(
            cell=state.name,
            seq=state.decisions.seq,
            snapshot=state.decisions.snapshot,
            strategy=state.policy.current.strategy,
            nodes=len(cluster.nodes),
            node_states={"ready": up - cordoned, "cordoned": cordoned, "down": len(cluster.nodes) - up},
            placed=len(cluster.placed),
            waiting=len(state.queue.waiting),
            stopping=len(state.stopping.by_task),
            resources={name: _use(used, capacity) for name, (used, capacity) in cluster.usage().items()},
            silent=silent,
            draining=sum(not cluster.nodes[node_id].is_down for node_id in state.nodes.draining),
            disrupted=sum(each.phase != "lapsed" for each in state.disruptions.by_ref.values()),
            lost=sum(node is not None and node.health == "lost" for node in down),
        )

    def node(self, node_id: str) -> NodeInfo | None:
        node = self._cluster.nodes.get(node_id)
        return None if node is None else self._node_info(node)

    def nodes(self, offset: int = 0, limit: int = NEVER, by_strategy: bool = False) -> Page[NodeInfo]:
        """In id order, or as the cell's strategy ranks them for a task that needs nothing."""
        rows = self._ranked_rows() if by_strategy else self._cluster.whole().rows
        chosen = rows[offset:][:limit].tolist()
        return Page(tuple(self._node_info(self._cluster.node_at(row)) for row in chosen), offset, len(rows))

    def blockers(self, node_id: str, now: int | None = None) -> list[Blocker]:
        """What keeps a draining node from being drained, up to 200 attempts. Nothing for any other node."""
        if node_id not in self.state.nodes.draining:
            return []
        moment = self.state.context.now if now is None else now
        return blockers(self.state, self._cell.diagnoser.explainer, self._cluster.nodes[node_id], moment)

    def ranked_nodes(self) -> list[str]:
        return [self._cluster.node_at(row).id for row in self._ranked_rows().tolist()]

    def queues(self, now: int | None = None) -> list[QueueInfo]:
        """Each after its parent. Waits are counted up to `now`; by default, the engine's last time."""
        self._cell.catch_up()
        return queue_infos(self.state, self.state.context.now if now is None else now)

    def task(self, task_id: str) -> list[TaskInfo]:
        """Its live attempts: a placed one, a waiting one, or both in that order."""
        live = (self._cluster.placed.get(task_id), self.state.queue.waiting.get(task_id))
        return [self._task_info(task) for task in live if task is not None]

    def waiting_tasks(self, offset: int = 0, limit: int = NEVER) -> Page[TaskInfo]:
        """In queue order."""
        tasks = self.state.queue.in_order()
        return Page(tuple(map(self._task_info, tasks[offset : offset + limit])), offset, len(tasks))

    def tasks(self, wanted: TaskFilter, offset: int = 0, limit: int = NEVER, now: int | None = None) -> Page[TaskInfo]:
        """Waiting ones in queue order, each with its reason; then stopping ones; then placed ones, by node."""
        found, total = find_tasks(self.state, wanted, offset, limit)
        reasons, infos = Reasons(self._cell, now), []
        for each in found:
            if isinstance(each, Stopping):
                infos.append(_stopping_info(each))
            elif self._cluster.placed.get(each.request.task) is each:
                infos.append(self._task_info(each))
            else:
                infos.append(msgspec.structs.replace(self._task_info(each), **reasons.brief(each)._asdict()))
        return Page(tuple(infos), offset, total)

    def jobs(self, offset: int = 0, limit: int = NEVER, find: str = "", now: int | None = None) -> Page[JobInfo]:
        """By name. `find` keeps those whose name holds it, in any case."""
        names = [name for name in job_names(self.state) if find.casefold() in name.casefold()]
        moment = self.state.context.now if now is None else now
        return Page(tuple(job_infos(self.state, names[offset:][:limit], moment)), offset, len(names))

    def job(self, name: str, now: int | None = None) -> JobInfo | None:
        (found,) = job_infos(self.state, [name], self.state.context.now if now is None else now)
        return found if found.queues else None

    def policy(self) -> PolicyInfo:
        policy = self.state.policy
        fields = to_wire(PolicyUpdate(self.state.name, None, msgspec.structs.asdict(policy.current)))
        return PolicyInfo({name: fields[name] for name in Policy.__struct_fields__}, tuple(sorted(policy.overrides)))

    def explain(self, task_id: str, now: int | None = None) -> Why | None:
        """None unless it waits. `now` says if it still holds out for a node; by default, the engine's last time."""
        task = self.state.queue.waiting.get(task_id)
        return None if task is None else Reasons(self._cell, now).why(task)

    def waiting_groups(
        self, now: int | None = None, most_seen: int = _MOST_SEEN, most_kinds: int = _CLASSES_EXPLAINED
    ) -> list[WaitingGroup]:
        """The waiting tasks by main reason, most first. The work is bounded: what it leaves over is `other`."""
        return Reasons(self._cell, now).groups(most_seen, most_kinds)

    def _ranked_rows(self) -> Column:
        selector, needs_nothing = self.state.selector, TaskRequest(self.state.name, None, "", 0, None, (), Spec())
        return selector.order(selector.class_of(needs_nothing, Cycle(self.state.context.now, BACK)), None, ())

    def _node_info(self, node: Node) -> NodeInfo:
        reservation = self._cluster.reservations.by_row.get(node.row)
        return NodeInfo(
            node=node.id,
            state=node.state,
            hostname=node.host,
            region=node.labels.get("region") if node.region is None else node.region,
            zone=node.labels.get("zone") if node.zone is None else node.zone,
            labels=dict(node.labels),
            taints=node.taints,
            usage=-int(self._cluster.vacancy[node.row]) / USAGE_SCALE,
            resources=_uses(node.capacity, node.free),
            revocable=_uses(node.pool, node.pool_free),
            gpus=tuple(plain(node.gpu_used.get(device, 0)) for device in range(len(node.gpu_free))),
            ports=Use(node.book.size - node.book.free, node.book.size),
            tasks=len(node.tasks),
            stopping=len(self.state.stopping.by_node.get(node.id, ())),
            reserved_for=None if reservation is None else reservation.requests[0].task,
            health=node.health,
            lease=node.lease / SECOND,
            bad_gpus=node.bad_gpus,
            drained=node.drained,
        )

    def _reclaims_at(self, task: Task) -> int:
        gang = self.state.gangs.waits_in(task)
        members = gang.needed.members if gang is not None and gang.needs and task in gang.needed else [task]
        return self.state.reclaims_at(members[0]) if any(each.request.spec.preempts for each in members) else NEVER

    def _task_info(self, task: Task) -> TaskInfo:
        request = task.request
        placed = self._cluster.placed.get(request.task) is task
        held = self.state.reservations.by_task.get(task)
        reclaims_at = NEVER if placed else self._reclaims_at(task)
        return TaskInfo(
            task=request.task,
            attempt=request.attempt,
            state="placed" if placed else "waiting",
            resources={name: plain(amount) for name, amount in request.resources},
            priority=request.spec.priority,
            preemptible=request.spec.preemptible,
            arrived=format_time(task.arrived_at),
            job=request.job,
            gang=None if request.gang is None else request.gang.name,
            metadata=None if request.metadata is None else msgspec.json.decode(request.metadata),
            node=self._cluster.node_at(task.row).id if placed else None,
            gpus=task.gpus,
            ports=task.ports,
            ends_by=None if task.ends_at == NEVER else format_time(task.ends_at),
            deadline=None if placed or task.deadline >= NEVER else format_time(task.deadline),
            reserved=None if placed else task.reserved,
            expected_start=None if held is None or held.start is None else format_time(held.start),
            reclaims_at=None if reclaims_at >= NEVER else format_time(reclaims_at),
            queue=request.queue,
            labels=dict(request.spec.labels) or None,
            moving_to=advice.to if (advice := self.state.disruptions.advice_for(task)) else None,
            updated=() if task.updates is None else task.updates.changed,
        )


def _stopping_info(each: Stopping) -> TaskInfo:
    ref, stop = each
    since = format_time(stop.time)
    return TaskInfo(ref.task, ref.attempt, "stopping", {}, 0, False, since, stop.job, node=stop.node, queue=stop.queue)


def _use(used: int, capacity: int) -> Use:
    return Use(plain(used), plain(capacity))


def _uses(capacity: dict[str, int], free: dict[str, int]) -> dict[str, Use]:
    return {name: _use(capacity.get(name, 0) - free[name], capacity.get(name, 0)) for name in sorted(free)}
