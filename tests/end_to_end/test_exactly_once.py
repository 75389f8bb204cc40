"""A whole cluster's tasks through real Kafka, each sent twice by a foreign client, with the worker killed twice."""

import os
from collections import Counter
from pathlib import Path

import pytest

from tests.end_to_end.clusters import generated, openb
from tests.support.auditor import Auditor
from tests.support.topics import Sender
from tests.support.workers import QUICK_FAILOVER

IN_FLIGHT = 400


@pytest.fixture(params=["generated", "openb"])
def cluster(request):
    if request.param == "generated":
        return generated()
    if not os.environ.get("OPENB"):
        pytest.skip("set OPENB to the folder of Alibaba's openb trace")
    return openb(Path(os.environ["OPENB"]))


def test_every_task_gets_one_answer_across_two_kills(cluster, kafka, prefix, start_worker):
    nodes, requests = cluster
    worker = start_worker("--partitions", 8, env=QUICK_FAILOVER)  # with 8, the two clients disagree on the partition
    with Auditor(kafka, prefix) as auditor:
        sender = Sender(kafka)
        for node in nodes:
            sender.send(f"{prefix}.nodes", node)
        sender.flush()
        kill_at = [len(requests) // 3, len(requests) * 2 // 3]
        previous = []
        for start in range(0, len(requests), IN_FLIGHT):
            batch = requests[start : start + IN_FLIGHT]
            for request in batch + previous:  # the copies trail, so some first meet a restored worker
                sender.send(f"{prefix}.tasks", request)
            sender.flush()
            previous = batch
            if kill_at and start >= kill_at[0]:
                del kill_at[0]
                worker.kill()
                auditor.decisions.to_end()
                assert 0 < len(heard_of(auditor.decisions.events)) < len(requests)
                worker.start()
            auditor.decisions.until(lambda decisions, start=start: len(heard_of(decisions)) >= start)
        for request in previous:
            sender.send(f"{prefix}.tasks", request)
        sender.flush()

        assert auditor.settle() == []
        assert worker.stop() == 0
        assert auditor.findings() == []
        count = Counter(decision["type"] for decision in auditor.decisions.events)
        assert count["task.assigned"] + count["task.failed"] == len(requests)
        assert count["task.assigned"] > len(requests) / 3
        assert count["task.failed"] > 0, "the cluster never filled, so over-booking could not show"
        assert len({record.partition() for record in auditor.tasks.records}) == 2, "nothing was forwarded"


def heard_of(decisions):
    return {decision["task"] for decision in decisions}
