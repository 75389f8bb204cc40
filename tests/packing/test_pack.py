import pytest

from benchmarks.tight_fits import FAMILIES
from placement_worker.selection.packing import pack
from placement_worker.selection.packing.cover import cover
from placement_worker.selection.packing.measures import rescaled
from placement_worker.selection.packing.reduction import lacks_room, reduced
from placement_worker.selection.packing.swaps import swaps
from tests.packing.problems import every_fit, is_fit, planted, problem, tiny


@pytest.mark.parametrize("thorough", [False, True])
def test_tiny_problems_get_the_answer_of_brute_force(thorough):
    for seed in range(800):
        asked = tiny(seed)
        packing = pack(asked, thorough)
        assert packing.impossible == (next(every_fit(asked), None) is None), seed
        assert packing.seats is None if packing.impossible else is_fit(asked, packing.seats), seed


@pytest.mark.parametrize("search", [cover, swaps])
def test_the_later_searches_give_only_true_fits(search):
    """`pack` answers tiny problems before it gets to these."""
    problems = [reduced(asked)[0] for asked in map(tiny, range(800)) if asked.counts.any() and asked.needs.all()]
    answers = [(p, search(rescaled(p), 100_000).seats) for p in problems if p.needs.size and not lacks_room(p)]
    assert all(is_fit(asked, seats) for asked, seats in answers if seats)
    assert sum(bool(seats) for _, seats in answers) > 0.95 * sum(any(every_fit(asked)) for asked, _ in answers) > 50


@pytest.mark.parametrize("family", FAMILIES)
def test_planted_fits_are_found(family):
    problems = [planted(seed, family, spare, 0.3 * (seed % 2)) for seed in range(25) for spare in (0, 1, 3, 10)]
    answers = [(asked, pack(asked, thorough=True)) for asked in problems]
    assert not any(packing.impossible for _, packing in answers)
    assert all(is_fit(asked, packing.seats) for asked, packing in answers if packing.seats)
    assert sum(bool(packing.seats) for _, packing in answers) >= 99


@pytest.mark.parametrize("thorough", [False, True])
def test_thousands_of_members_of_a_few_kinds_are_seated(thorough):
    asked = problem([[1, 2], [6, 20], [1, 10]], [2000, 2000, 2000], [[8, 32]] * 2000)
    assert is_fit(asked, pack(asked, thorough).seats)


def test_a_search_that_runs_out_of_steps_claims_no_proof():
    # Even needs can't fill odd bins, but no bound sees it: the last member keeps the common unit at 1.
    needs = [[2 * need] for need in range(100, 140)] + [[1]]
    asked = problem(needs, [1] * len(needs), [[2391]] * 3 + [[2389]])
    packing = pack(asked, thorough=True)
    assert (packing.seats, packing.impossible) == (None, False)
