"""What a pod needs and a node has, counted as kube-scheduler counts it."""

from collections.abc import Iterable
from functools import lru_cache
from typing import TypeAlias

from placement_worker.events.limits import MAX_AMOUNT, MAX_GPUS
from placement_worker.events.model import GPU, UNIT
from placement_worker.events.quantity import read_number
from placement_worker.events.values import show
from placement_worker.kubernetes import names
from placement_worker.kubernetes.errors import MalformedError
from placement_worker.kubernetes.objects import Container, Node, Pod, Quantities

Thousandths: TypeAlias = dict[str, int]

PODS = "pods"
_NVIDIA_GPU = "nvidia.com/gpu"


def needs(pod: Pod) -> Thousandths:
    total = _of_containers(pod)
    if pod.spec.resources is not None:
        total |= read(pod.spec.resources.requests)
    return _rounded(_sum(total, read(pod.spec.overhead))) | {PODS: UNIT}


def _of_containers(pod: Pod) -> Thousandths:
    """The most that they need at any moment."""
    sidecars: Thousandths = {}
    starting: Thousandths = {}
    for container in pod.spec.init_containers:
        if container.is_sidecar:
            sidecars = _sum(sidecars, _of_running(pod, container))
        else:
            starting = _largest((starting, _sum(sidecars, read(container.resources.requests))))
    running = sidecars
    for container in pod.spec.containers:
        running = _sum(running, _of_running(pod, container))
    return _largest((running, starting))


def allocatable(node: Node) -> Thousandths:
    listed = node.status.capacity if node.status.allocatable is None else node.status.allocatable
    return capped(_rounded(read({name: amount for name, amount in listed.items() if name != GPU})))


def capped(amounts: Thousandths) -> Thousandths:
    """Cut to our limits. For a node that can only waste room, and a bound pod then fills any node."""
    return {name: min(amount, MAX_GPUS * UNIT if name == GPU else MAX_AMOUNT) for name, amount in amounts.items()}


def read(quantities: Quantities) -> Thousandths:
    amounts = {}
    for name, quantity in quantities.items():
        amount = _read_number(str(quantity))
        if amount is None or amount < 0:
            raise MalformedError(f"{show(name)}: {show(quantity)} is not a quantity such as 2, 500m or 4Gi")
        amounts[name] = amount
    return amounts


def written(amounts: Thousandths) -> dict[str, int | str]:
    return {name: f"{amount}m" if amount % UNIT else amount // UNIT for name, amount in sorted(amounts.items())}


_read_number = lru_cache(maxsize=4096)(read_number)


def _of_running(pod: Pod, container: Container) -> Thousandths:
    """While a resize is under way, the container may hold the old amount or the new."""
    wanted = read(container.resources.requests)
    statuses = (*pod.status.container_statuses, *pod.status.init_container_statuses)
    status = next((each for each in statuses if each.name == container.name), None)
    if status is None or status.resources is None:
        return wanted
    held = read(status.resources.requests), read(status.allocated_resources)
    resize = pod.condition("PodResizePending")
    return _largest(held if resize is not None and resize.reason == "Infeasible" else (wanted, *held))


def _rounded(amounts: Thousandths) -> Thousandths:
    return {
        GPU if name == _NVIDIA_GPU else names.fitted(name): amount if name == "cpu" else amount + -amount % UNIT
        for name, amount in amounts.items()
        if amount
    }


def _sum(first: Thousandths, second: Thousandths) -> Thousandths:
    return first | {name: first.get(name, 0) + amount for name, amount in second.items()}


def _largest(choices: Iterable[Thousandths]) -> Thousandths:
    largest: Thousandths = {}
    for amounts in choices:
        largest |= {name: amount for name, amount in amounts.items() if amount > largest.get(name, 0)}
    return largest
