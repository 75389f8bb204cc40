"""Sharing shards between workers: evenly, whole, and moving one only to a worker that already has its state.

aiokafka's own assignors either split a shard's topics between workers or move shards that could have stayed.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import msgspec
from aiokafka.coordinator.protocol import ConsumerProtocolMemberAssignment, ConsumerProtocolMemberMetadata


class Member(msgspec.Struct):
    """What a worker says of itself when it joins. Workers of different releases share these names."""

    generation: int = msgspec.field(default=0, name="epoch")  # the later one wins a conflict over a shard
    shards: list[int] = msgspec.field(default_factory=list, name="homes")
    url: str | None = None
    standbys: int = 0  # how many each shard should have
    following: list[int] = []
    caught_up: list[int] | None = None  # None for a release that follows nothing, and so must restore from the start
    leaving: bool = False

    def is_ready_for(self, shard: int) -> bool:
        return self.caught_up is None or shard in self.caught_up


class Briefing(msgspec.Struct):
    """What a member is told beside its partitions."""

    urls: dict[int, str] = {}  # of each shard's owner
    follow: list[int] = []  # the shards whose state it is to keep a copy of
    inherit: list[int] = []  # those of them that move to it once it has caught up, and asks for a rebalance
    heirs: int = 0  # other members that stay, and can catch up on its shards


class Assignment(msgspec.Struct):
    shards: list[int] = []
    follow: list[int] = []
    inherit: list[int] = []


def assign(shards: int, members: Mapping[str, Member]) -> dict[str, Assignment]:
    staying = sorted(name for name, member in members.items() if not member.leaving) or sorted(members)
    owners: dict[int, str] = {}
    for name in sorted(members, key=lambda name: (members[name].generation, name), reverse=True):
        owners = dict.fromkeys(set(members[name].shards) & set(range(shards)), name) | owners
    targets = _balanced(shards, members, staying, owners)

    assignments = {name: Assignment() for name in members}
    for shard in range(shards):
        target = targets[shard]
        ready = [name for name in staying if shard in (members[name].caught_up or ())]
        if members[target].is_ready_for(shard) and (shard in owners or not ready or target in ready):
            owners[shard] = target
        elif owners.get(shard) not in staying:  # it can't wait, so a worker with a copy takes it, if only for now
            owners[shard] = ready[0] if ready else owners.get(shard, target)
        assignments[owners[shard]].shards.append(shard)
        if owners[shard] != target:
            assignments[target].inherit.append(shard)
            assignments[target].follow.append(shard)
    _add_standbys(members, [name for name in staying if members[name].caught_up is not None], owners, assignments)
    return assignments


def _balanced(shards: int, members: Mapping[str, Member], staying: list[str], owners: dict[int, str]) -> dict[int, str]:
    """Where each shard belongs in the end. As few move as can, and those go to workers that follow them if possible."""
    held = {name: [shard for shard, owner in sorted(owners.items()) if owner == name] for name in staying}
    base, extra = divmod(shards, len(staying))
    fullest_first = sorted(staying, key=lambda name: -len(held[name]))
    room = {name: base + (rank < extra) - len(held[name]) for rank, name in enumerate(fullest_first)}
    targets = {shard: name for name in staying for shard in held[name]}

    def may_move(shard: int) -> bool:
        return shard not in targets or room[targets[shard]] < 0

    wishes: list[Callable[[Member], Iterable[int]]] = [
        lambda member: member.caught_up or (),
        lambda member: member.following,
        lambda member: range(shards),
    ]
    for wish in wishes:
        for name in staying:
            for shard in wish(members[name]):
                if room[name] > 0 and 0 <= shard < shards and may_move(shard):
                    if shard in targets:
                        room[targets[shard]] += 1
                    targets[shard] = name
                    room[name] -= 1
    return targets


def _add_standbys(
    members: Mapping[str, Member], able: list[str], owners: dict[int, str], assignments: dict[str, Assignment]
) -> None:
    """Copies stay where they are, unless they are very uneven: moving one leaves its shard without for a while."""
    wanted = min(max(member.standbys for member in members.values()), len(able))
    most = 2 * -(-len(owners) * wanted // max(1, len(able)))
    follow = {name: each.follow for name, each in assignments.items()}
    for keeping in (True, False):
        for shard, owner in sorted(owners.items()):
            others = [name for name in able if name != owner and shard not in follow[name]]
            if keeping:
                others = [name for name in others if shard in members[name].following and len(follow[name]) < most]
            lacking = max(0, wanted - sum(shard in shards for shards in follow.values()))
            for name in sorted(others, key=lambda name: len(follow[name]))[:lacking]:
                follow[name].append(shard)


class ShardAssignor:
    """A partition assignor for aiokafka. Partition `p` of every topic goes with shard `p % shards`."""

    name = "placement-homes"

    def __init__(self, shards: int, describe: Callable[[], Member]) -> None:
        self._shards, self._describe = shards, describe
        self.briefing = Briefing()

    def metadata(self, topics: Iterable[str]) -> Any:
        return ConsumerProtocolMemberMetadata(0, sorted(topics), msgspec.json.encode(self._describe()))

    def assign(self, cluster: Any, subscriptions: Mapping[str, Any]) -> dict[str, Any]:
        members = {name: msgspec.json.decode(each.user_data, type=Member) for name, each in subscriptions.items()}
        assignments = assign(self._shards, members)
        urls = {shard: url for name, own in assignments.items() if (url := members[name].url) for shard in own.shards}
        heirs = {name for name, member in members.items() if not member.leaving}
        encoded = {}
        for name, own in assignments.items():
            partitions = []
            for topic in subscriptions[name].subscription:
                count = max(self._shards, len(cluster.partitions_for_topic(topic) or ()))
                partitions.append((topic, [index for index in range(count) if index % self._shards in own.shards]))
            briefing = Briefing(urls, own.follow, own.inherit, len(heirs - {name}))
            encoded[name] = ConsumerProtocolMemberAssignment(0, partitions, msgspec.json.encode(briefing))
        return encoded

    def on_assignment(self, assignment: Any) -> None:
        self.briefing = msgspec.json.decode(assignment.user_data or b"{}", type=Briefing)
