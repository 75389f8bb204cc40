"""How much a worker does at once, and how long it waits."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Budgets:
    """A worker's bounds on work and waiting. They are not settings: only tests and benchmarks need others."""

    # What one transaction may hold. The last slice of work, or a gang, may go past it.
    transaction_records: int = 4000  # of each input partition
    transaction_input_bytes: int = 4 << 20
    transaction_weight: int = 16_000  # of the engine's output, in units of at most about 1 KiB
    phase_seconds: float = 0.5  # for applying, and again for deciding: slow work is published as it goes

    slice_size: int = 200  # records or decisions between two chances for the event loop, which carries the heartbeats

    quiet_seconds: float = 0.1  # between fetches of node events, while they change nothing, as renewals don't
    producer_seconds: float = 20  # for fencing, and for each commit
    last_commit_seconds: float = 2  # for the commit in flight, when a shard is given up
    forwarding_wait_seconds: float = 5  # for other shards' owners that make no progress
    long_round_seconds: float = 5  # a round that lasts longer is reported as trouble
    topic_check_seconds: float = 2  # how soon a deleted topic is noticed
    handover_seconds: float = 5  # that a stopping worker gives the others to catch up on its shards
    metadata_age_seconds: float = 10  # how soon added partitions are noticed
    replay_fetch_bytes: int = 4 << 20


DEFAULT_BUDGETS = Budgets()
