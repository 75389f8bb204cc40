from placement_worker.selection.packing import pack_with
from tests.packing.problems import every_fit, is_fit, tiny


class Seating:
    def __init__(self, rule=lambda seats: True):
        self.rule, self.seats, self.taken, self.refused = rule, [], 0, 0

    def seat(self, kind, at):
        if not self.rule([*self.seats, (kind, at)]):
            self.refused += 1
            return False
        self.taken += 1
        self.seats.append((kind, at))
        return True

    def pack(self, asked):
        return pack_with(asked, self.seat, self.seats.pop)


def one_of_a_kind_per_rack(size):
    return lambda seats: len({(kind, at // size) for kind, at in seats}) == len(seats)


def test_tiny_problems_get_the_answer_of_brute_force():
    for seed in range(800):
        asked, seating = tiny(seed), Seating(one_of_a_kind_per_rack(1 + seed % 2))
        found = seating.pack(asked)
        assert found == any(map(seating.rule, every_fit(asked))), seed
        assert is_fit(asked, seating.seats) if found else not seating.seats, seed
