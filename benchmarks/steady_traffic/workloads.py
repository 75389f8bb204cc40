"""Every workload of steady traffic, by the name of its benchmark."""

from collections.abc import Callable
from dataclasses import dataclass

from benchmarks.steady_traffic import roomy, waiting_gangs, waiting_tasks
from benchmarks.steady_traffic.events import Event
from benchmarks.steady_traffic.size import Size


@dataclass(frozen=True)
class Workload:
    events: Callable[[Size], list[Event]]
    description: str

    @property
    def name(self) -> str:
        return f"steady-{self.events.__name__.replace('_', '-')}"


_ALL = [
    Workload(roomy.plain, "Batches of 100 equal tasks"),
    Workload(roomy.autoscale_plain, "A node joins or leaves before every 5 plain tasks"),
    Workload(roomy.autoscale_services, "A node joins or leaves before every 5 replicas of a service"),
    Workload(roomy.steady_services, "Batches of 5 replicas of one of 20 services"),
    Workload(roomy.small_jobs_spread, "Jobs of 3 on distinct nodes, spread over zones and racks"),
    Workload(roomy.small_jobs_hostname, "Jobs of 3, spread over zones and `hostname`"),
    Workload(roomy.small_jobs_distinct, "Jobs of 3 on distinct nodes"),
    Workload(roomy.own_pin, "Each task is pinned to a node"),
    Workload(roomy.own_pattern, "Each task has one of many `hostname` patterns"),
    Workload(roomy.one_per_batch_services, "One replica at a time, of one of 500 services"),
    Workload(roomy.small_cells, "Tasks go at random to cells of 5 nodes"),
    Workload(roomy.failing_node, "A job goes on after 5 failures on the emptiest node"),
    Workload(roomy.gpu_defrag, "A node joins or leaves before every 5 GPU tasks, `defrag`"),
    Workload(waiting_tasks.backlog_fair, "A full cell with a backlog of mixed jobs, `fair`"),
    Workload(waiting_tasks.backlog_defrag, "A full cell with a backlog of mixed jobs, `defrag`"),
    Workload(waiting_tasks.rolling_stuck, "Tasks come and go while new replicas are stuck on `distinct`"),
    Workload(waiting_tasks.neighbors_waiting, "Tasks of many sizes wait for a node without a busy job"),
    Workload(waiting_gangs.gangs_waiting_preemptible, "Gangs wait for a rack, with too few tasks to preempt"),
    Workload(waiting_gangs.gangs_waiting_for_launcher, "Tasks come and go while gangs wait for a launcher's node"),
    Workload(waiting_gangs.big_gang_waiting, "A gang reserves a fifth of a full cell, whose labels change"),
]
WORKLOADS = {workload.name: workload for workload in _ALL}
