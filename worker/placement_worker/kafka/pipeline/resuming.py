"""Where a shard goes on in its input, and whether that input is still the one that it was reading."""

import logging

from placement_worker.kafka.errors import HaltError
from placement_worker.kafka.io.broker_client import BrokerClient, Partition
from placement_worker.kafka.io.topic_ids import topic_id
from placement_worker.kafka.progress import Progress

log = logging.getLogger("placement_worker.kafka.feed")  # a released value of the `logger` field


def accept_loss(loss: str, start: int, skip: bool) -> None:
    """Halt, unless the operator has allowed going on from `start`."""
    if not skip:
        raise HaltError(f"{loss}. To go on without what is lost, restart with --skip-lost-input")
    log.error("skipping lost input", extra={"cause": loss, "offset": start})


async def resume(brokers: BrokerClient, sources: list[Partition], stored: Progress | None, skip: bool) -> Progress:
    """The offsets to read from. Stored ones of other partitions are kept, in case `sources` is out of date."""
    offsets, ids = (dict(stored.offsets), dict(stored.topic_ids)) if stored else ({}, {})
    for topic in sorted({source.topic for source in sources}):
        partitions = [source for source in sources if source.topic == topic]
        found = await topic_id(brokers, partitions[0])
        anew = found is not None and ids.get(topic, found) != found
        if found is not None:
            ids[topic] = found
        if anew:
            offsets = {source: offset for source, offset in offsets.items() if source.topic != topic}
        for source in partitions:
            if anew or stored is None:
                offsets[source] = await brokers.start(source)
            else:
                offsets.setdefault(source, 0)  # an added partition: its reader notices if the start is gone
        if anew:
            loss = f"topic {topic} was deleted and made anew, so any input that it still held is lost"
            accept_loss(loss, offsets[partitions[0]], skip)
    return Progress(offsets, ids)
