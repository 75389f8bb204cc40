"""A broker that is late, dies, freezes and compacts."""

import signal

from placement_worker.kafka.shell_records import MARKER_KEY
from tests.kafka.bed import QUICK, Bed, node, outline, release, request
from tests.support.auditor import Auditor
from tests.support.topics import read_records
from tests.support.waiting import wait_until


def test_a_worker_waits_for_its_broker_and_always_obeys_sigterm(new_broker, prefix, start_worker):
    broker = new_broker({"log.cleaner.backoff.ms": "100"})
    worker, impatient = (start_worker("--partitions", 1, *QUICK, address=broker.address) for _ in range(2))
    broker.start()
    impatient.wait_for_log("starting")
    assert impatient.stop() == 0
    broker.wait_ready()
    bed = Bed(broker.address, prefix)
    bed.nodes(node(cpu=1))
    bed.tasks(request("a"), request("expires", timeout="1s"))
    bed.decisions(2)

    told = worker.log.count("waiting for Kafka")
    broker.kill()
    worker.wait_for_log("waiting for Kafka", told + 1)
    broker.start()
    broker.wait_ready()
    bed.tasks(release("a"), request("b"))
    assert sorted(outline(bed.decisions(5)[2:])) == [("assigned", "b"), ("failed", "expires"), ("released", "a")]
    assert "Kafka is back" in worker.log

    bed.tasks(request("soon", timeout="1s"))
    bed.decisions(6)
    broker._process.send_signal(signal.SIGSTOP)
    assert worker.stop(timeout=15) == 0
    broker._process.send_signal(signal.SIGCONT)

    compact(bed, start_worker)
    with Auditor(bed.address, prefix) as auditor:
        assert auditor.settle() == []


def compact(bed, start_worker):
    """Restart a worker on a changelog that the cleaner has been through."""
    worker = start_worker(*QUICK, address=bed.address)
    for name, value in (("segment.ms", 50), ("min.cleanable.dirty.ratio", 0.0), ("delete.retention.ms", 0)):
        worker.wait_for_log("took the partition")
        bed.configure(bed.topics.state, name, value)

    def cleaned():
        bed.tasks(request("b"))
        records = read_records(bed.address, bed.topics.state)
        return all(record.value() for record in records) and [r.key() for r in records].count(MARKER_KEY) == 1

    wait_until(cleaned, "compaction")
    assert worker.stop() == 0
    bed.configure(bed.topics.state, "delete.retention.ms", 600_000)
    bed.tasks(request("c"), release("b"))
    worker.start()
