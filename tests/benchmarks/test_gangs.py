from benchmarks.gangs import GANGS, is_placed, seeded
from benchmarks.tight_fits import TightFit


def test_every_gang_has_a_fit_with_at_most_a_tenth_to_spare():
    for fit in map(seeded, range(GANGS)):
        assert 5 <= len(fit.members) <= 24
        for at, room in enumerate(fit.nodes):
            guests = [member for member, home in zip(fit.members, fit.homes, strict=True) if home == at]
            for there, *needs in zip(room, *guests, strict=True):
                assert sum(needs) <= there <= 1.1 * sum(needs)


def test_a_gang_counts_only_if_every_resource_fits():
    members, homes = [[2, 4, 1], [3, 1, 1]], [0, 0]
    rooms = [[5, 5, 2], [4, 5, 2], [5, 4, 2], [5, 5, 1]]
    assert [is_placed(TightFit(members, [room], homes)) for room in rooms] == [True, False, False, False]
