"""Sharing homes between workers: evenly, whole, and moving as few as possible.

aiokafka's own assignors either split a home's topics between workers or move homes that could have stayed.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import msgspec
from aiokafka.coordinator.protocol import ConsumerProtocolMemberAssignment, ConsumerProtocolMemberMetadata


class Claim(msgspec.Struct):
    """The homes that a worker was given, and in which generation of the group. The later of two claims counts."""

    epoch: int = 0
    homes: list[int] = []


def share(homes: int, claims: Mapping[str, Claim]) -> dict[str, list[int]]:
    free = set(range(homes))
    shares: dict[str, list[int]] = {}
    for member in sorted(claims, key=lambda member: (-claims[member].epoch, member)):
        shares[member] = sorted(free.intersection(claims[member].homes))
        free.difference_update(shares[member])
    base, extra = divmod(homes, len(shares))
    fullest_first = sorted(shares, key=lambda member: -len(shares[member]))
    quotas = {member: base + (rank < extra) for rank, member in enumerate(fullest_first)}
    for member, quota in quotas.items():
        free.update(shares[member][quota:])
        del shares[member][quota:]
    spare = sorted(free, reverse=True)
    for member, quota in quotas.items():
        shares[member] += [spare.pop() for _ in range(quota - len(shares[member]))]
    return shares


class HomeAssignor:
    """`share`, in the form that aiokafka calls. A partition beyond the homes goes with its number modulo `homes`."""

    name = "placement-homes"

    def __init__(self, homes: int) -> None:
        self._homes = homes
        self.claim = Claim()

    def metadata(self, topics: Iterable[str]) -> Any:
        return ConsumerProtocolMemberMetadata(0, sorted(topics), msgspec.json.encode(self.claim))

    def assign(self, cluster: Any, members: Mapping[str, Any]) -> dict[str, Any]:
        claims = {member: msgspec.json.decode(data.user_data, type=Claim) for member, data in members.items()}
        assignments = {}
        for member, homes in share(self._homes, claims).items():
            partitions = []
            for topic in members[member].subscription:
                count = max(self._homes, len(cluster.partitions_for_topic(topic) or ()))
                partitions.append((topic, [index for index in range(count) if index % self._homes in homes]))
            assignments[member] = ConsumerProtocolMemberAssignment(0, partitions, b"")
        return assignments

    def on_assignment(self, assignment: Any) -> None:
        """The group sets `claim`, as only it knows the generation."""
