from placement_worker.events.model import SECOND
from placement_worker.kafka.pipeline.clock import Clock

START = 1_000_000 * SECOND


class Machine:
    def __init__(self):
        self.steady = self.error = 0
        self.clock = Clock(lambda: START + self.steady + self.error, lambda: self.steady)

    def after(self, seconds):
        """What the clock says, in seconds since the start, when it is read once a second."""
        for _ in range(seconds):
            self.steady += SECOND
            now = self.clock.now()
        return (now - START) / SECOND


def test_it_follows_a_steady_wall_clock_and_its_small_corrections():
    machine = Machine()
    assert machine.after(5) == 5
    machine.error = SECOND
    assert machine.after(1) == 7


def test_a_jump_back_slows_it_until_the_wall_clock_has_caught_up():
    machine = Machine()
    machine.error = -10 * SECOND
    assert machine.after(10) == 9
    assert machine.after(190) == 190


def test_a_jump_forward_that_comes_back_is_not_noticed():
    machine = Machine()
    machine.error = 10**7 * SECOND
    assert machine.after(30) == 30
    machine.error = 0
    assert machine.after(100) == 130


def test_a_lasting_jump_is_believed_and_timers_still_run_if_it_is_taken_back():
    machine = Machine()
    machine.error = 5000 * SECOND
    assert machine.after(70) == 5070
    machine.error = 0
    assert machine.after(10) == 5079


def test_it_goes_on_from_a_predecessor_that_was_ahead():
    machine = Machine()
    assert machine.clock.not_before(START - SECOND) == 0
    assert machine.clock.not_before(START + 100 * SECOND) == 100 * SECOND
    assert machine.after(10) == 109
