import random

from placement_worker.kafka.ownership.assignor import OwnedShards, share


def test_shares_are_even_and_a_shard_moves_only_if_it_must():
    chance = random.Random(1)
    for shards in (1, 2, 7, 8, 64):
        shares = {"first": list(range(shards))}
        for epoch in range(1, 100):
            before = dict(shares)
            if leaving := len(before) > 1 and chance.random() < 0.45:
                del before[chance.choice(sorted(before))]
            else:
                before[f"{chance.random()}"] = []
            shares = share(shards, {member: OwnedShards(epoch, held) for member, held in before.items()})
            assert sorted(shard for held in shares.values() for shard in held) == list(range(shards))
            sizes = [len(held) for held in shares.values()]
            assert max(sizes) - min(sizes) <= 1
            for member, held in before.items():
                if held:
                    assert set(held) <= set(shares[member]) if leaving else set(shares[member]) <= set(held)


def test_a_returning_workers_old_claim_yields_to_the_present_owners():
    shares = share(4, {"a-zombie": OwnedShards(1, [0, 1]), "b": OwnedShards(2, [0, 2]), "c": OwnedShards(2, [1, 3])})
    assert shares == {"b": [0, 2], "c": [1], "a-zombie": [3]}
