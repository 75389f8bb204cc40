import random

from placement_worker.kafka.assignor import Claim, share


def test_shares_are_even_and_a_home_moves_only_if_it_must():
    chance = random.Random(1)
    for homes in (1, 2, 7, 8, 64):
        shares = {"first": list(range(homes))}
        for epoch in range(1, 100):
            before = dict(shares)
            if leaving := len(before) > 1 and chance.random() < 0.45:
                del before[chance.choice(sorted(before))]
            else:
                before[f"{chance.random()}"] = []
            shares = share(homes, {member: Claim(epoch, held) for member, held in before.items()})
            assert sorted(home for held in shares.values() for home in held) == list(range(homes))
            sizes = [len(held) for held in shares.values()]
            assert max(sizes) - min(sizes) <= 1
            for member, held in before.items():
                if held:
                    assert set(held) <= set(shares[member]) if leaving else set(shares[member]) <= set(held)


def test_a_returning_workers_old_claim_yields_to_the_present_owners():
    shares = share(4, {"a-zombie": Claim(1, [0, 1]), "b": Claim(2, [0, 2]), "c": Claim(2, [1, 3])})
    assert shares == {"b": [0, 2], "c": [1], "a-zombie": [3]}
