"""Searches the earlier decisions, latest first."""

from collections.abc import Sequence

from placement_worker.client.reading import decision_of, heading_of
from placement_worker.client.tickets import Attempt, Ticket, answers_invalid_request
from placement_worker.events.decisions import Decision, TaskAdopted, TaskAssigned, TaskMove, TaskUpdated, TaskWaiting
from placement_worker.kafka.io.broker_client import Partition, connect
from placement_worker.kafka.io.tail import backwards
from placement_worker.kafka.ownership.shard_map import shard_of
from placement_worker.kafka.settings import Connection
from placement_worker.kafka.state_reader import stored_shard_map


async def look_back(connection: Connection, source: Partition, tickets: Sequence[Ticket]) -> None:
    """Find the answers to repeated requests, which the worker ignores in silence."""
    wanted: dict[Attempt | None, list[Ticket]] = {}
    for ticket in tickets:
        wanted.setdefault(ticket.attempt, []).append(ticket)
    searching = set(tickets)
    async with connect(connection) as brokers:  # the client's own connection to this partition is in a long poll
        brokers.follow([source.topic])
        async for records in backwards(brokers, source, max(ticket.decisions_from for ticket in tickets)):
            for record in records:
                heading = heading_of(record)
                if heading is None or (askers := wanted.get((heading.cell, heading.task, heading.attempt))) is None:
                    continue
                decision = decision_of(record, heading)
                if (
                    decision is None
                    or isinstance(decision, TaskUpdated | TaskMove)
                    or answers_invalid_request(decision)
                ):
                    continue  # neither an answer nor an end
                for ticket in askers:
                    if ticket in searching and record.offset < ticket.decisions_from:
                        searching.remove(ticket)
                        # An ending is of an attempt that is forgotten, or the request would have been a duplicate.
                        if isinstance(decision, TaskAssigned | TaskAdopted | TaskWaiting):
                            ticket.hear(decision)
            if not any(ticket.in_the_dark for ticket in searching):
                return


async def recent_attempts(
    connection: Connection, cell: str, task: str, most_records: int, most: int, before_attempt: int | None = None
) -> list[Decision]:
    """The last decision on each of the task's attempts, or on its earlier ones, latest first.

    It searches about `most_records` of the partition. Updates and advice don't say what became of an attempt.
    """
    found: dict[int, Decision] = {}
    async with connect(connection) as brokers:
        source = Partition(
            connection.topics.decisions, shard_of(cell, (await stored_shard_map(brokers, connection)).shards)
        )
        brokers.follow([source.topic])
        end = (await brokers.stable_ends([source])).get(source, 0)
        async for records in backwards(brokers, source, end):
            for record in records:
                if (heading := heading_of(record)) is None or (heading.cell, heading.task) != (cell, task):
                    continue
                decision = decision_of(record, heading)
                if not isinstance(decision, Decision) or isinstance(decision, TaskUpdated | TaskMove):
                    continue
                if before_attempt is None or decision.attempt < before_attempt:
                    found.setdefault(decision.attempt, decision)
            if 0 in found or len(found) >= most or (most_records := most_records - len(records)) <= 0:
                break
    return list(found.values())[:most]
