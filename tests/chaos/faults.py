"""The faults. Each one does its damage, undoes it, and returns once its victim is back."""

import threading
import time
from contextlib import contextmanager

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from tests.support.topics import client_settings
from tests.support.waiting import wait_until

PATIENCE = 180


class Faults:
    """Each method is one kind of fault, and takes a `random.Random`. Several threads may call them at once."""

    def __init__(self, workers, cluster, proxy, surge):
        self._workers = {worker: threading.Lock() for worker in workers}
        self._cluster = cluster
        self._proxy = proxy
        self._surge = surge

    def kill_worker(self, random):
        with self._some_worker(random) as worker:
            worker.kill()
            time.sleep(random.choice([0, 0, 1, 3]))
            worker.start()

    def freeze_worker(self, random):
        """The longer freezes outlast the session, so that a zombie wakes up."""
        with self._some_worker(random) as worker:
            worker.freeze()
            time.sleep(random.choice([0.5, 2.5, 4, 6]))
            worker.thaw()

    def rolling_restart(self, random):
        for worker in self._workers:
            with self._alone_with(worker, random):
                assert (status := worker.stop()) == 0, f"{worker.log_path}: SIGTERM gave status {status}"
                worker.start()

    def kill_broker(self, random):
        broker = random.choice(self._cluster.brokers)
        assert broker.running, f"a broker died by itself: {broker.log_path}"
        self._stir(random)
        broker.kill()
        time.sleep(random.uniform(0, 4))
        broker.start()
        broker.wait_ready()
        admin = AdminClient(client_settings(broker.address))
        wait_until(lambda: _fully_replicated(admin), "every replica to catch up", PATIENCE, interval=0.5)

    def cut_commit_reply(self, _random):
        self._spoil_commit("cut")

    def mute_commit_reply(self, _random):
        self._spoil_commit("mute")

    def deliver_commit_late(self, random):
        self._spoil_commit("late", random.uniform(0.05, 1))

    def _spoil_commit(self, how, delay=0):
        try:
            while not self._proxy.spoil_next_commit(how, delay).result(PATIENCE):
                pass
        except TimeoutError:
            raise AssertionError(f"no worker committed anything for {PATIENCE} s") from None

    def _some_worker(self, random):
        idle = [worker for worker, lock in self._workers.items() if not lock.locked()]
        return self._alone_with(random.choice(idle or list(self._workers)), random)

    @contextmanager
    def _alone_with(self, worker, random):
        with self._workers[worker]:
            worker.wait_until_serving(PATIENCE)
            self._stir(random)
            yield worker

    def _stir(self, random):
        """Give every cell work, and return somewhere in the transactions that follow."""
        self._surge()
        time.sleep(random.uniform(0.01, 0.2))


def _fully_replicated(admin):
    try:
        topics = admin.list_topics(timeout=10).topics.values()
    except KafkaException:
        return False
    return all(len(partition.isrs) == 3 for topic in topics for partition in topic.partitions.values())
