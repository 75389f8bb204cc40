from collections import Counter
from statistics import fmean, median

import pytest

from benchmarks.backfill import against_easy
from benchmarks.backfill.easy import easy
from benchmarks.backfill.jobs import PROCESSORS, Job, Waits, overstated, waits
from benchmarks.backfill.lublin import lublin
from benchmarks.backfill.replay import replay, single_processors, whole_nodes
from benchmarks.backfill.swf import read_swf
from benchmarks.bench import Bench
from placement_worker.simulate.text import FileError


def job(arrival, processors, runtime, declared=None):
    return Job(arrival, processors, runtime, declared or runtime)


@pytest.mark.parametrize(
    ("behind", "starts"),
    [
        pytest.param([job(2, 4, 98)], [2], id="ends just in time"),
        pytest.param([job(2, 4, 99)], [150], id="would end too late"),
        pytest.param([job(2, 4, 10, declared=99)], [150], id="might end too late"),
        pytest.param([job(2, 2, 500), job(2, 1, 500)], [2, 150], id="only so many are extra"),
        pytest.param([job(2, 2, 50), job(2, 2, 500)], [2, 2], id="a short job takes none of the extra"),
        pytest.param([job(2, 10, 5), job(3, 2, 500)], [503, 3], id="only the first is protected"),
    ],
)
def test_easy_lets_a_job_pass_only_if_it_cannot_delay_the_first(behind, starts):
    assert easy([job(0, 6, 100), job(1, 8, 50), *behind], processors=10) == [0, 100, *starts]


def test_easy_plans_by_declared_times_and_uses_an_early_end():
    assert easy([job(0, 6, 10, declared=100), job(1, 8, 50), job(2, 4, 30)], processors=10) == [0, 32, 2]


def test_easy_never_overbooks():
    jobs = overstated(lublin(0, 300), 5, 0)
    runs = list(zip(jobs, easy(jobs), strict=True))
    assert all(start >= job.arrival for job, start in runs)
    busy = [sum(job.processors for job, start in runs if start <= now < start + job.runtime) for _, now in runs]
    assert max(busy) == PROCESSORS


def test_slowdown_is_bounded_for_short_jobs():
    assert waits([job(0, 1, 1), job(5, 1, 1), job(0, 1, 100)], [0, 34, 100]) == Waits(43, (1 + 3 + 2) / 3, 100)


def test_the_model_has_a_heavy_tail_a_daily_cycle_and_a_high_load():
    jobs = lublin(0, 10_000)
    assert jobs[:50] == lublin(0, 50) != lublin(1, 50)
    sizes, runtimes = Counter(job.processors for job in jobs), [job.runtime for job in jobs]
    assert (min(sizes), max(sizes)) == (1, PROCESSORS)
    assert sizes[1] == pytest.approx(2440, rel=0.05)
    assert fmean(runtimes) > 10 * median(runtimes)
    hours = Counter(job.arrival // 3600 % 24 for job in jobs)
    assert hours[14] > 4 * hours[4]
    assert 0.8 < sum(job.processors * job.runtime for job in jobs) / (PROCESSORS * jobs[-1].arrival) < 0.9


def test_declared_times_are_one_to_five_times_too_long():
    factors = [job.declared / job.runtime for job in overstated(lublin(0, 500), 5, 0)]
    assert 1 <= min(factors) < 1.1
    assert 4.9 < max(factors) <= 5


@pytest.mark.parametrize("shape", [single_processors, whole_nodes])
def test_the_engine_starts_a_job_when_the_one_before_it_ends(shape):
    assert replay([job(0, 250, 100), job(1, 9, 50, declared=80), job(2, 256, 5), job(900, 1, 1)], shape) == [
        0,
        100,
        150,
        900,
    ]


def test_whole_node_members_add_up_to_the_job():
    assert [whole_nodes(processors) for processors in (3, 16, 17)] == [[3], [8, 8], [8, 8, 1]]


UNKNOWN = " -1" * 13 + "\n"  # the other fields of a job in a log


def test_a_log_is_read_without_the_jobs_that_cannot_run(tmp_path):
    jobs = ["1 9 -1 60 4", "2 3 0 7.0 256", "3 4 0 -1 1", "4 5 0 9 257"]
    (log := tmp_path / "log.swf").write_text("; Version: 2\n\n" + "".join(each + UNKNOWN for each in jobs))
    assert read_swf(log) == [job(3, 256, 7), job(9, 4, 60)]


@pytest.mark.parametrize(
    ("text", "error"), [(";\n1 2 3\n", ":2:"), ("a,b c d e f", ":1:"), ("1 0 0 9 257" + UNKNOWN, "no job")]
)
def test_a_file_that_is_no_log_is_refused(text, error, tmp_path):
    (log := tmp_path / "log.swf").write_text(text)
    with pytest.raises(FileError, match=error):
        read_swf(log)


@pytest.mark.slow
def test_a_given_log_gets_figures_and_targets_of_its_own(tmp_path):
    (log := tmp_path / "mine.swf").write_text(("1 0 0 100 256" + UNKNOWN) * 200)
    figures = [f for f in against_easy(Bench(tmp_path, scale=0.01, swf=log)) if "mine.swf" in f.title and f.target]
    assert [(f.value, f.detail) for f in figures] == [
        (1, "50 s against 50 s"),
        (1, "1.5 against 1.5"),
        (1, "100 s against 100 s"),
    ]
