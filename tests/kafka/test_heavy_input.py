"""Valid input at sizes that could stop a worker, through a real worker process."""

from pathlib import Path

import pytest

from tests.kafka.bed import node, outline, release, request

pytestmark = pytest.mark.long


@pytest.fixture
def worker(start_worker):
    worker = start_worker("--partitions", 1)
    worker.wait_until_serving()
    yield worker
    assert "dropped the partition" not in worker.log
    assert worker.log.count("assigned partitions") == 1


def peak_mib(worker):
    return int(Path(f"/proc/{worker.process.pid}/status").read_text().partition("VmHWM:")[2].split()[0]) // 1024


def answers_until(bed, task):
    with bed.reader(bed.topics.decisions) as reader:
        return reader.until(lambda events: ("assigned", task) in outline(events[-5:]))


def members(size, **fields):
    return (request(f"g{i}", cpu=0, gang={"name": "g", "size": size}, **fields) for i in range(size))


def test_a_gang_with_400_mb_of_metadata(bed, worker):
    bed.nodes(node())
    bed.tasks(*members(4000, metadata={"text": "x" * 100_000}), request("last"), settings={"compression.type": "lz4"})
    answers_until(bed, "last")
    assert peak_mib(worker) < 512
    assert {each["code"] for each in bed.rejections(1)} == {"too_large"}


def test_a_gang_of_10_000_on_a_node_with_1000_stopping_tasks(bed, worker):
    bed.tasks(node(), *(request(f"old-{i:020}") for i in range(1000)))
    bed.decisions(1000)
    bed.tasks(node(state="down"), node(state="ready"), *members(10_000), request("last", priority=-1))
    failures = [each for each in answers_until(bed, "last") if each.get("reason") == "too_large"]
    assert peak_mib(worker) < 512
    assert len(failures) == 10_000


def test_a_task_that_would_preempt_16_000_with_long_ids(bed, worker):
    bed.tasks(node(cpu=16_000), *(request(f"{i:0256}", preemptible=True) for i in range(16_000)))
    bed.decisions(16_000)
    bed.tasks(request("all", cpu=16_000, priority=1), request("last", cpu=0))
    assert [each.get("reason") for each in answers_until(bed, "last")[16_000:]] == ["too_large", None]


def test_a_release_to_each_of_10_000_unknown_cells(bed, worker):
    bed.tasks(*(release("t", cell=f"c{i}") for i in range(10_000)), request("a", cell="real"), node(cell="real"))
    assert outline(answers_until(bed, "a"))[-1] == ("assigned", "a")
    assert bed.rejections() == []


def test_3000_tasks_with_their_own_patterns_hold_up_no_other_cell(bed, worker):
    bed.tasks(*(node(f"n{i}", cell="slow") for i in range(5000)), node(cell="quick"))
    rules = ([{"attribute": "hostname", "op": "matches", "value": f"n{i}[0-9]?"}] for i in range(3000))
    bed.tasks(*(request(f"t{i}", cell="slow", constraints=rule) for i, rule in enumerate(rules)))
    bed.decisions(1)
    bed.tasks(request("other", cell="quick"))
    with bed.reader(bed.topics.decisions) as reader:
        assert len(reader.until(lambda events: ("assigned", "other") in outline(events))) < 1000
