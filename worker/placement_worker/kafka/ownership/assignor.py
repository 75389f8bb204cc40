"""Sharing shards between workers: evenly, whole, and moving as few as possible.

aiokafka's own assignors either split a shard's topics between workers or move shards that could have stayed.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import msgspec
from aiokafka.coordinator.protocol import ConsumerProtocolMemberAssignment, ConsumerProtocolMemberMetadata


class OwnedShards(msgspec.Struct):
    """The shards that a worker was given, and in which group generation. The later generation wins a conflict."""

    # The encoded names are part of the group protocol, which workers of different releases share.
    generation: int = msgspec.field(default=0, name="epoch")
    shards: list[int] = msgspec.field(default_factory=list, name="homes")
    url: str | None = None


class Briefing(msgspec.Struct):
    """What a member is told beside its partitions."""

    urls: dict[int, str] = {}  # of each shard's owner


def share(shards: int, owned: Mapping[str, OwnedShards]) -> dict[str, list[int]]:
    free = set(range(shards))
    shares: dict[str, list[int]] = {}
    for member in sorted(owned, key=lambda member: (-owned[member].generation, member)):
        shares[member] = sorted(free.intersection(owned[member].shards))
        free.difference_update(shares[member])
    base, extra = divmod(shards, len(shares))
    fullest_first = sorted(shares, key=lambda member: -len(shares[member]))
    quotas = {member: base + (rank < extra) for rank, member in enumerate(fullest_first)}
    for member, quota in quotas.items():
        free.update(shares[member][quota:])
        del shares[member][quota:]
    spare = sorted(free, reverse=True)
    for member, quota in quotas.items():
        shares[member] += [spare.pop() for _ in range(quota - len(shares[member]))]
    return shares


class ShardAssignor:
    """A sticky partition assignor for aiokafka. Partition `p` of every topic goes with shard `p % shards`."""

    name = "placement-homes"

    def __init__(self, shards: int, url: str | None = None) -> None:
        self._shards, self._url = shards, url
        self.briefing = Briefing()
        self.owned = OwnedShards()

    def metadata(self, topics: Iterable[str]) -> Any:
        return ConsumerProtocolMemberMetadata(
            0, sorted(topics), msgspec.json.encode(msgspec.structs.replace(self.owned, url=self._url))
        )

    def assign(self, cluster: Any, members: Mapping[str, Any]) -> dict[str, Any]:
        owned = {member: msgspec.json.decode(data.user_data, type=OwnedShards) for member, data in members.items()}
        assignments = {}
        shares = share(self._shards, owned)
        briefing = Briefing(
            {shard: url for member, shards in shares.items() if (url := owned[member].url) for shard in shards}
        )
        for member, shards in shares.items():
            partitions = []
            for topic in members[member].subscription:
                count = max(self._shards, len(cluster.partitions_for_topic(topic) or ()))
                partitions.append((topic, [index for index in range(count) if index % self._shards in shards]))
            assignments[member] = ConsumerProtocolMemberAssignment(0, partitions, msgspec.json.encode(briefing))
        return assignments

    def on_assignment(self, assignment: Any) -> None:
        """The group sets `owned`, as only it knows the generation."""
        self.briefing = msgspec.json.decode(assignment.user_data or b"{}", type=Briefing)
