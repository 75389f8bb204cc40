"""An engine from the records that another has written."""

from placement_worker.engine import Config, Replica


def restore(records, config=None):
    replica = Replica(config or Config())
    for key, value in records:
        replica.apply(key, value)
    list(replica.promote())
    return replica.engine
