"""Plays the example events through Kafka and a worker, or on the embedded engine where Kafka can't be had."""

import asyncio
import json
import logging
import os
import subprocess
import sys
import tempfile
from collections.abc import Awaitable, Callable
from datetime import datetime
from pathlib import Path

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition

from examples.demo.stack import PLACEMENT_WORKER, console, interrupt_on_signals, local_kafka, local_worker
from examples.demo.story import EVENTS_FILE, Event, read_scenes, show_decision, show_title
from placement_worker.devbroker import BrokerError, KafkaUnavailable, free_port

TASKS, DECISIONS = "placement.tasks", "placement.decisions"


def _without_settings() -> dict[str, str]:
    """Those that the user has exported are for another Kafka."""
    return {name: value for name, value in os.environ.items() if not name.startswith("PLACEMENT_")}


def on_kafka(folder: Path) -> None:
    log_path = folder / "worker.log"
    with (
        local_kafka(free_port(), folder / "kafka") as broker,
        log_path.open("wb") as log,
        local_worker(broker, "--partitions", "1", "--http", "off", env=_without_settings(), stdout=log, stderr=log),
    ):
        console.print(f"Kafka is on {broker.address}. Starting the worker ...", style="dim")
        try:
            asyncio.run(asyncio.wait_for(connect_and_play(broker.address), timeout=120))
        except TimeoutError:
            sys.exit(f"The worker did not answer. Its log:\n{log_path.read_text()}")
    console.print("\nThese decisions were read from Kafka. The worker and the broker have stopped.", style="dim")
    console.print("`make run` keeps them going, with a live page.", style="dim")


async def connect_and_play(address: str) -> None:
    options = {"isolation_level": "read_committed", "auto_offset_reset": "earliest"}
    async with (
        AIOKafkaConsumer(bootstrap_servers=address, **options) as consumer,
        AIOKafkaProducer(bootstrap_servers=address) as producer,
    ):
        while not {TASKS, DECISIONS} <= await consumer.topics():  # the worker creates them
            await asyncio.sleep(0.2)
        consumer.assign([TopicPartition(DECISIONS, 0)])

        async def send(event: Event) -> None:
            # Only one partition of one topic keeps its order, and either topic takes any event.
            await producer.send(TASKS, json.dumps(event).encode(), key=b"default")

        async def receive() -> list[Event]:
            batches = await consumer.getmany(timeout_ms=500)
            return [json.loads(record.value) for batch in batches.values() for record in batch]

        await play(send, receive)


async def play(send: Callable[[Event], Awaitable[None]], receive: Callable[[], Awaitable[list[Event]]]) -> None:
    """A scene ends when it has had decisions, one for each task that it names, and the topic has gone quiet."""
    waiting: set[str] = set()
    scenes = read_scenes()
    for scene in scenes:
        show_title(scene)
        for event in scene.events:
            await send(event)
        unheard = {event["task"] for event in scene.events if "task" in event}
        heard = False
        while (decisions := await receive()) or unheard or not heard or (waiting and scene is scenes[-1]):
            for decision in decisions:
                show_decision(decision)
                heard = True
                unheard.discard(decision["task"])
                (waiting.add if decision["type"] == "task.waiting" else waiting.discard)(decision["task"])


def on_embedded_engine() -> None:
    output = subprocess.run([PLACEMENT_WORKER, "simulate", EVENTS_FILE], stdout=subprocess.PIPE, check=True).stdout
    decisions = [json.loads(line) for line in output.splitlines()]
    scenes = read_scenes()
    for number, scene in enumerate(scenes):
        show_title(scene)
        for decision in decisions:
            if min(datetime.fromisoformat(decision["time"]).second, len(scenes) - 1) == number:
                show_decision(decision)
    console.print("\nThat was `placement-worker simulate`, with no Kafka and a virtual clock.", style="dim")


def main() -> None:
    interrupt_on_signals()
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)  # it logs errors that it retries while topics are new
    try:
        with tempfile.TemporaryDirectory(prefix="placement-demo-") as folder:
            on_kafka(Path(folder))
    except (KafkaUnavailable, BrokerError) as error:
        console.print(f"{error}\nWithout Kafka, the same events run on the embedded engine.", style="yellow")
        on_embedded_engine()
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
