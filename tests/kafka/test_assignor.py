import random

import msgspec
import pytest

from placement_worker.kafka.ownership.assignor import Member, assign


class Group:
    """Workers that do as they are told. While the group settles, copies catch up between rebalances."""

    def __init__(self, shards, standbys=1):
        self.shards, self.standbys, self.members, self.generation = shards, standbys, {}, 0

    def join(self, name):
        self.members[name] = Member(standbys=self.standbys, caught_up=[])

    def rebalance(self):
        self.generation += 1
        assignments = assign(self.shards, self.members)
        assert sorted(shard for each in assignments.values() for shard in each.shards) == list(range(self.shards))
        owned = {shard for member in self.members.values() for shard in member.shards}
        for name, each in assignments.items():
            member = self.members[name]
            assert not set(each.shards) & set(each.follow)
            assert set(each.shards) & owned <= {*member.shards, *member.caught_up}, "moved to a worker without a copy"
            member.generation, member.shards, member.following = self.generation, each.shards, each.follow
            member.caught_up = [shard for shard in member.caught_up if shard in each.follow]
        return any(each.inherit for each in assignments.values())

    def settle(self):
        for _ in range(8):
            pending = self.rebalance()
            for member in self.members.values():
                member.caught_up = list(member.following)
            if not pending:
                return
        raise AssertionError("the group never comes to rest")

    def owners(self):
        return {shard: name for name, member in self.members.items() for shard in member.shards}


@pytest.mark.parametrize("standbys", [0, 1, 2])
@pytest.mark.parametrize("shards", [1, 2, 7, 8, 64])
def test_shares_end_even_with_their_copies_and_then_stay(shards, standbys):
    chance, group = random.Random(1), Group(shards, standbys)
    for _ in range(60):
        before = group.owners()
        if len(group.members) > 1 and chance.random() < 0.45:
            name = chance.choice(sorted(group.members))
            if chance.random() < 0.5:
                group.members[name].leaving = True
                group.settle()
                assert group.members[name].shards == []
            warm = {other: set(member.caught_up) for other, member in group.members.items()}
            lost = group.members.pop(name).shards
            group.rebalance()
            assert not standbys or all(shard in warm[group.owners()[shard]] for shard in lost)
            group.settle()
        else:
            group.join(name := str(chance.random()))
            group.settle()
            assert all(owner in (before.get(shard), name) for shard, owner in group.owners().items())
        sizes = [len(member.shards) for member in group.members.values()]
        assert max(sizes) - min(sizes) <= 1
        for shard in range(shards):
            copies = sum(shard in member.following for member in group.members.values())
            assert copies == min(standbys, len(group.members) - 1)
        at_rest = [(member.shards, sorted(member.following)) for member in group.members.values()]
        assert not group.rebalance()
        assert [(member.shards, sorted(member.following)) for member in group.members.values()] == at_rest


def test_a_returning_workers_old_claim_yields_to_the_present_owners():
    members = {"a-zombie": Member(1, [0, 1]), "b": Member(2, [0, 2]), "c": Member(2, [1, 3])}
    for member in members.values():
        member.caught_up = []
    assert {name: each.shards for name, each in assign(4, members).items()} == {
        "a-zombie": [],
        "b": [0, 2],
        "c": [1, 3],
    }


def test_a_worker_of_the_first_release_gets_its_share_at_once_and_follows_nothing():
    old = msgspec.json.decode(b'{"epoch":0,"homes":[]}', type=Member)
    assignments = assign(2, {"new": Member(1, [0, 1], standbys=1, caught_up=[]), "old": old})
    assert (len(assignments["old"].shards), assignments["old"].follow) == (1, [])
    assert assignments["new"].follow == assignments["old"].shards
