import pytest

from placement_worker.selection.packing import pack
from tests.packing.problems import every_fit, is_fit, tiny


@pytest.mark.parametrize("thorough", [False, True])
def test_tiny_problems_get_the_answer_of_brute_force(thorough):
    for seed in range(800):
        asked = tiny(seed)
        packing = pack(asked, thorough)
        assert packing.impossible == (next(every_fit(asked), None) is None), seed
        assert packing.seats is None if packing.impossible else is_fit(asked, packing.seats), seed
