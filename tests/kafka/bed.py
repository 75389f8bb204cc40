"""What the tests of the Kafka shell share: events, one prefix's topics, and a worker inside the test's process."""

import asyncio
import threading
from concurrent.futures import Future
from contextlib import suppress

import pytest
from confluent_kafka.admin import AdminClient, AlterConfigOpType, ConfigEntry, ConfigResource

from placement_worker.kafka.errors import SetupError, UnavailableError
from placement_worker.kafka.io.broker_client import connect
from placement_worker.kafka.ownership.shard_map import ensure_shard_map, shard_of
from placement_worker.kafka.settings import WorkerSettings
from placement_worker.kafka.topics import ensure_topics
from placement_worker.kafka.worker import Worker
from placement_worker.observe.observer import Observer
from tests.support.topics import Reader, Sender, client_settings, read_events, send, wait_for_topics
from tests.support.waiting import wait_until

QUICK = ("--session-timeout", "2s")
PROMPT = {"enable.idempotence": False, "max.in.flight": 1}  # an idempotent producer takes half a second to start
TRACEPARENT = b"00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"


def node(name="n1", cpu=1000, **fields):
    return {"type": "node.update", "node": name, "resources": {"cpu": cpu}, **fields}


def request(task, cpu=1, **fields):
    return {"type": "task.request", "task": task, "resources": {"cpu": cpu}, **fields}


def release(task, **fields):
    return {"type": "task.release", "task": task, **fields}


def cells_by_shard(shards):
    """One cell's name for each shard."""
    names = [f"cell-{n}" for n in range(100)]
    return [next(name for name in names if shard_of(name, shards) == shard) for shard in range(shards)]


def outline(decisions):
    return [(decision["type"].removeprefix("task."), decision["task"]) for decision in decisions]


def refusal(settings):
    """Why a worker won't start."""
    with pytest.raises(SetupError) as raised:
        asyncio.run(asyncio.wait_for(Worker(settings).run(), 60))
    return str(raised.value)


class Bed:
    """The topics of one prefix."""

    def __init__(self, address, prefix):
        self.address, self.prefix = address, prefix
        self.topics = self.settings().topics
        self.admin = AdminClient(client_settings(address))

    def settings(self, **changes):
        return WorkerSettings(**{"bootstrap_servers": self.address, "prefix": self.prefix, "partitions": 1} | changes)

    def create(self, partitions=1):
        """Set the topics up as a worker would, without running one."""

        async def attempt():
            settings = self.settings(partitions=partitions)
            async with connect(settings) as brokers:
                await ensure_topics(brokers, settings)
                brokers.follow([self.topics.state])
                return await ensure_shard_map(brokers, self.topics.state, partitions)

        def done():
            with suppress(UnavailableError):
                return asyncio.run(attempt())

        wait_until(done, "the topics")
        wait_for_topics(self.address, self.topics)

    def configure(self, topic, name, value):
        entry = ConfigEntry(name, str(value), incremental_operation=AlterConfigOpType.SET)
        resource = ConfigResource("topic", topic, incremental_configs=[entry])
        self.admin.incremental_alter_configs([resource])[resource].result(60)
        wait_until(lambda: self.config(topic)[name] == str(value), f"{name} to change")

    def config(self, topic):
        resource = ConfigResource("topic", topic)
        entries = self.admin.describe_configs([resource])[resource].result(60)
        return {name: entry.value for name, entry in entries.items()}

    def nodes(self, *events, **options):
        self.send(self.topics.nodes, *events, **options)

    def tasks(self, *events, **options):
        self.send(self.topics.tasks, *events, **options)

    def send(self, topic, *events, settings=None, **options):
        send(self.address, topic, events, PROMPT | (settings or {}), **options)

    def sender(self, settings=None):
        return Sender(self.address, PROMPT | (settings or {}))

    def decisions(self, at_least=0):
        return read_events(self.address, self.topics.decisions, at_least)

    def rejections(self, at_least=0):
        return read_events(self.address, self.topics.rejected, at_least)

    def reader(self, topic, **options):
        return Reader(self.address, topic, **options)


class Recorder(Observer):
    def __init__(self):
        self.rounds, self.restores, self.drops = [], [], []

    def committed(self, report):
        self.rounds.append(report)

    def restored(self, partition, records, seconds):
        self.restores.append(partition)

    def dropped(self, partition, cause):
        self.drops.append(cause)


class LocalWorker:
    """A worker on a thread of this process, where a test can patch what it calls. `seams` go to `Worker`."""

    def __init__(self, settings, **seams):
        self.seen = Recorder()
        self.worker = Worker(settings, self.seen, **seams)
        self.leftover_tasks = None
        started = Future()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._run(started)), daemon=True)
        self._thread.start()
        self._loop, self._task = started.result(30)

    async def _run(self, started):
        started.set_result((asyncio.get_running_loop(), asyncio.current_task()))
        with suppress(asyncio.CancelledError):
            await self.worker.run()
        await asyncio.sleep(0.05)
        self.leftover_tasks = asyncio.all_tasks() - {asyncio.current_task()}

    def call(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop)

    def statuses(self):
        return {status.partition: status for status in self.worker.partitions()}

    def wait_ready(self, partitions=None):
        def ready():
            return self.worker.ready and partitions in (None, len(self.statuses()))

        wait_until(ready, lambda: f"a ready worker, not {self.statuses()}", interval=0.02)
        return self

    def wait_for_problem(self, partition, text):
        def found():
            status = self.statuses().get(partition)
            return status if status and text in (status.problem or "") else None

        return wait_until(found, lambda: f"{text!r} in {self.statuses()}", interval=0.02)

    def stop(self):
        if self._thread.is_alive():
            self._loop.call_soon_threadsafe(self._task.cancel)
            self._thread.join(30)
        assert not self._thread.is_alive(), "the worker did not stop"
