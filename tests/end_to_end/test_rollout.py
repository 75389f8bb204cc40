"""The example launcher drains a node and rolls a service, while the worker is killed in each."""

import json
from datetime import datetime

from tests.client.test_example_programs import running
from tests.kafka.bed import QUICK, Bed, node, request
from tests.support.topics import read_records
from tests.support.waiting import wait_until

REPLICAS, BUDGET = 30, 3


def replica(number, attempt, version):
    rules = {"max_disrupted": BUDGET, "spread": ["node"], "handover": "start_first" if number % 2 else "stop_first"}
    return request(
        f"web-{number}", job="web", attempt=attempt, metadata={"version": version, "request": rules}, **rules
    )


def most_disrupted(decisions, released_at):
    """A release counts from when it was sent, which is before any decision that the worker made knowing of it."""
    disrupted, most = set(), 0
    for decision in decisions:
        if decision["type"] in ("task.move", "task.evicted"):
            now = datetime.fromisoformat(decision["time"]).timestamp()
            disrupted.add((decision["task"], decision["attempt"]))
            disrupted = {each for each in disrupted if released_at[each] > now}
            most = max(most, len(disrupted))
    return most


def test_a_drain_and_a_rollout_keep_to_the_budget_though_the_worker_is_killed(kafka, prefix, start_worker, tmp_path):
    bed, worker = Bed(kafka, prefix), start_worker("--partitions", 1, *QUICK)
    worker.wait_until_serving()
    bed.tasks(*(node(f"n{number}", 20) for number in range(3)), *(replica(n, 0, "old") for n in range(REPLICAS)))

    def of_type(kind):
        return [each for each in reader.events if each["type"] == kind]

    def kill_after(evictions):
        reader.until(lambda _: len(of_type("task.evicted")) >= evictions)
        worker.kill()
        reader.to_end()
        worker.start()
        return len(of_type("task.evicted"))

    def files():
        return {path.name for path in tmp_path.glob("running/*")}

    pace = "--stop-seconds", 0.15, "--health-seconds", 0.1
    with bed.reader(bed.topics.decisions) as reader, running("launcher.py", bed.settings(), "default", tmp_path, *pace):
        wait_until(lambda: len(files()) == REPLICAS, "the replicas")
        bed.nodes({"type": "node.update", "node": "n0", "state": "draining"})
        assert kill_after(2) < 10
        reader.until(lambda _: of_type("node.status"))
        drain = list(reader.events)

        bed.tasks(*(replica(number, 2, "new") for number in range(REPLICAS)))
        assert kill_after(10 + 10) < 10 + REPLICAS
        wait_until(lambda: files() == {f"web-{number}.2" for number in range(REPLICAS)}, "the new version alone")
        wait_until(lambda: '"to_stop":[]' in (tmp_path / "books.json").read_text(), "the last release")
        reader.to_end()

    released_at = {}
    for record in read_records(kafka, bed.topics.tasks):
        if (event := json.loads(record.value()))["type"] == "task.release":
            released_at.setdefault((event["task"], event["attempt"]), record.timestamp()[1] / 1000)
    assert most_disrupted(drain, released_at) == most_disrupted(reader.events[len(drain) :], released_at) == BUDGET
    assert [each["seq"] for each in reader.events] == list(range(1, len(reader.events) + 1))
    assert [(each["node"], each["status"]) for each in of_type("node.status")] == [("n0", "drained")]
    moved = {each["task"]: each["node"] for each in of_type("task.assigned") if each["attempt"] == 1}
    assert len(of_type("task.move")) == 10 and {each["task"]: each["to"] for each in of_type("task.move")} == moved
    assert (len(of_type("task.evicted")), of_type("task.failed"), bed.rejections()) == (10 + REPLICAS, [], [])
