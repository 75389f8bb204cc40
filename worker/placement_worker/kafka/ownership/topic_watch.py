"""Noticing that a topic has been deleted, which a producer only shows by never finishing its commit."""

import asyncio
import logging
from collections.abc import Callable

from placement_worker.kafka.errors import SetupError, UnavailableError
from placement_worker.kafka.io.broker_client import connect
from placement_worker.kafka.ownership.contact import Contact
from placement_worker.kafka.settings import WorkerSettings
from placement_worker.kafka.topics import create_topics, partition_counts

log = logging.getLogger(__name__)


async def watch_topics(
    settings: WorkerSettings, shards: int, seconds: float, contact: Contact, report: Callable[[dict[str, str]], None]
) -> None:
    """Report the missing topics every so many seconds, each with the trouble in words.

    It makes the rejected topic again, as nothing depends on what that held. The others are left to an operator.
    """
    topics = settings.topics
    advice = f"create it again with {shards} partition(s), or restart a worker"
    while True:
        await asyncio.sleep(seconds)
        try:
            async with connect(settings) as brokers:
                while True:
                    counts = await partition_counts(brokers, topics)
                    contact.heard()
                    missing = {topic: f"topic {topic} is gone: {advice}" for topic in topics if topic not in counts}
                    report(missing)
                    if list(missing) == [topics.rejected]:
                        log.error("a topic was deleted; making it again", extra={"topic": topics.rejected})
                        await create_topics(brokers, settings, [topics.rejected], shards)
                    await asyncio.sleep(seconds)
        except (UnavailableError, SetupError) as error:  # the shards' owners log these
            contact.failed(str(error))
