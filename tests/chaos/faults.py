"""The faults. Each one does its damage, undoes it, and returns once its victim is back."""

import threading
import time
from contextlib import contextmanager, suppress

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from tests.support.quotas import set_quota
from tests.support.topics import client_settings
from tests.support.waiting import wait_until

PATIENCE = 180
FIRST_QUOTA, LEAST_QUOTA = 64 << 10, 256  # bytes a second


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

    def cut_network(self, random):
        """One worker's connections close, and for a while so does each new one."""
        with self._connected_worker(random) as name, self._proxy.severed(name):
            time.sleep(random.choice([0, 0.5, 1, 3]))

    def silence_network(self, random):
        """The longer silences outlast the session. What the worker sent meanwhile arrives after its successor began."""
        with self._connected_worker(random) as name, self._proxy.black_hole(name):
            time.sleep(random.choice([0.5, 2.5, 4, 6]))

    def throttle_worker(self, random):
        """Its quotas are halved until a broker withholds a fetch. A sudden low one would silence it for minutes."""
        with self._connected_worker(random) as name:
            before, rate = self._proxy.throttled_fetches[name], 2 * FIRST_QUOTA

            def tighten():
                nonlocal rate
                if self._proxy.throttled_fetches[name] > before:
                    return True
                self._set_quota(name, rate := max(rate // 2, LEAST_QUOTA))
                self._surge()
                return False

            wait_until(tighten, f"a broker to throttle {name}", PATIENCE, interval=0.25)
            time.sleep(random.uniform(0, 2))
            self._set_quota(name, None)

    def _set_quota(self, name, rate):
        def accepted():
            for broker in self._cluster.brokers:
                with suppress(OSError):  # this one may be the victim of another fault
                    set_quota(
                        broker.address, "client-id", name, consumer_byte_rate=rate, producer_byte_rate=rate and 8 * rate
                    )
                    return True
            return False

        wait_until(accepted, "a broker to set a quota", PATIENCE)

    @contextmanager
    def _connected_worker(self, random):
        with self._some_worker(random) as worker:
            name = worker.command[worker.command.index("--client-id") + 1]
            wait_until(lambda: self._proxy.connections(name), f"a connection of {name}", PATIENCE)
            yield name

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
