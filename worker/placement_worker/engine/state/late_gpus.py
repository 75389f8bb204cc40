"""Tasks that were adopted before their node listed all its GPUs."""

from operator import attrgetter

from placement_worker.cluster import gpus
from placement_worker.cluster.cluster import Cluster
from placement_worker.cluster.node import Node, gpu_need
from placement_worker.cluster.task import Task
from placement_worker.events.model import UNIT, TaskAdopt


def choose_gpus_again(cluster: Cluster, node: Node, doubled_too: bool) -> list[Task]:
    """Choose again for the tasks whose devices were a guess among too few, and return those tasks.

    Such a task has fewer devices than it needs. With `doubled_too`, it may also have had to share a full one.
    """
    guessed = [task for task in node.tasks.values() if type(task.request) is TaskAdopt and task.request.gpus is None]
    wrong = []
    for task in sorted(guessed, key=attrgetter("order"), reverse=True):  # of two on one device, the older stays
        devices = min(-(-gpu_need(task.request) // UNIT), len(node.gpu_free))
        if len(task.gpus) < devices or (doubled_too and any(node.gpu_used[device] > UNIT for device in task.gpus)):
            cluster.book(task, -1)
            wrong.append(task)
    for task in reversed(wrong):
        task.gpus = gpus.whatever_fits(node.gpu_free, gpu_need(task.request))
        cluster.book(task, 1)
    return wrong
