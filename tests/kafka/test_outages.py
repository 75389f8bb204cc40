"""A broker that is late, dies, freezes and compacts."""

import signal
import time

from placement_worker.kafka.shell_records import MARKER_KEY
from tests.kafka.bed import QUICK, Bed, node, outline, release, request
from tests.observe.site import Site, samples
from tests.support.auditor import Auditor
from tests.support.topics import read_records
from tests.support.waiting import wait_until

OLDEST = "placement_tasks_longest_wait_seconds", "other"
LAST_COMMIT = "placement_last_commit_timestamp_seconds", "0"


def test_a_worker_waits_for_its_broker_and_always_obeys_sigterm(new_broker, prefix, start_worker):
    broker = new_broker({"log.cleaner.backoff.ms": "100"})
    flags = "--partitions", 1, "--http", "127.0.0.1:0", "--standbys", 0, *QUICK
    worker, impatient = (start_worker(*flags, address=broker.address) for _ in range(2))
    broker.start()
    impatient.wait_for_log("starting")
    assert impatient.stop() == 0
    broker.wait_ready()
    bed = Bed(broker.address, prefix)
    bed.tasks(request("patient", cell="other", timeout="1h"))
    bed.decisions(1)
    spare = start_worker(*flags, address=broker.address)
    sites = Site(worker), Site(spare)
    wait_until_well(*sites)
    wait_until(lambda: metrics(sites[0]).get(OLDEST), "the waiting task's age")
    bed.nodes(node(cpu=1))
    bed.tasks(request("a"), request("expires", timeout="1s"))
    bed.decisions(3)

    told = worker.log.count("waiting for Kafka")
    broker.kill()
    killed_at = time.time()
    worker.wait_for_log("waiting for Kafka", told + 1)
    check_that_the_outage_shows(*sites)
    spare.kill()
    broker.start()
    broker.wait_ready()
    bed.tasks(release("a"), request("b"))
    assert sorted(outline(bed.decisions(6)[3:])) == [("assigned", "b"), ("failed", "expires"), ("released", "a")]
    assert "Kafka is back" in worker.log
    wait_until_well(sites[0])
    assert metrics(sites[0])[LAST_COMMIT] > killed_at

    bed.tasks(release("patient", cell="other"), request("soon", timeout="1s"))
    bed.decisions(8)
    broker._process.send_signal(signal.SIGSTOP)
    assert worker.stop(timeout=15) == 0
    broker._process.send_signal(signal.SIGCONT)

    compact(bed, start_worker)
    with Auditor(bed.address, prefix) as auditor:
        assert auditor.settle() == []


def metrics(site):
    return samples(site.request("/metrics").body)


def wait_until_well(*sites):
    def is_well(site):
        found, status = metrics(site), site.json("/api/worker")
        troubles = [each["troubles"] for each in status["partitions"] if each["troubles"]]
        return found["placement_kafka_reachable",] == found["placement_ready",] == 1 and not (
            status["problem"] or troubles
        )

    wait_until(lambda: all(map(is_well, sites)), lambda: f"health, not {[site.json('/api/worker') for site in sites]}")


def check_that_the_outage_shows(*sites):
    """Of the two workers, one has no partition."""
    wait_until(lambda: not any(metrics(site)["placement_kafka_reachable",] for site in sites), "the outage to show")
    statuses = [site.json("/readyz", 503) for site in sites]
    assert [] in [status["partitions"] for status in statuses]
    assert all("waiting for Kafka" in status["problem"] for status in statuses)
    assert all(each["problem"] for status in statuses for each in status["partitions"])
    before, after = metrics(sites[0]), metrics(sites[0])
    assert after[OLDEST] > before[OLDEST] > 0
    assert after[LAST_COMMIT] == before[LAST_COMMIT]
    assert after["placement_ready",] == 0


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
