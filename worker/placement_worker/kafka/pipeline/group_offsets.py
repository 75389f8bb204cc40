"""What the pipeline needs from the consumer group."""

from typing import Protocol

from placement_worker.kafka.io.broker_client import Partition


class GroupOffsets(Protocol):
    """The group's committed offsets. They show how far each shard's owner has got; no worker resumes from them."""

    @property
    def sources(self) -> list[Partition]:
        """Every input partition, whoever owns it."""

    def report(self, offsets: dict[Partition, int]) -> None:
        """Publish these offsets soon."""

    async def committed(self, sources: list[Partition]) -> dict[Partition, int]:
        """The offsets that the owners of these partitions have reported."""
