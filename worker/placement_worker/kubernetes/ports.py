"""Host ports. `static_ports` knows no protocol or address, so they are a label and a `neighbors` entry."""

from collections.abc import Iterator
from typing import Any

from placement_worker.kubernetes import names
from placement_worker.kubernetes.errors import check_among
from placement_worker.kubernetes.objects import PodSpec

_ANY_ADDRESS = "0.0.0.0"


def held(spec: PodSpec) -> str:
    """Each port twice: by itself, for a pod that wants every address, and with its address."""
    return ",".join(sorted({each for port, address in _ports(spec) for each in (port, f"{port}@{address}")}))


def keep_apart(spec: PodSpec) -> list[dict[str, Any]]:
    clashes: set[str] = set()
    for port, address in _ports(spec):
        clashes |= {port} if address == _ANY_ADDRESS else {f"{port}@{address}", f"{port}@{_ANY_ADDRESS}"}
    match = [{"attribute": names.HOST_PORTS, "op": "contains_any", "value": sorted(clashes)}]
    return [{"match": match, "max": 0}] if clashes else []


def _ports(spec: PodSpec) -> Iterator[tuple[str, str]]:
    for container in (*spec.containers, *(each for each in spec.init_containers if each.is_sidecar)):
        for port in container.ports:
            if port.host_port > 0:
                check_among("a port's protocol", port.protocol, "", "TCP", "UDP", "SCTP")
                yield f"{port.host_port}/{port.protocol or 'TCP'}", port.host_ip or _ANY_ADDRESS
