"""Forces the engine's shortcuts on cells that are too small to repay them, or takes them away."""

from contextlib import contextmanager
from unittest.mock import patch

from placement_worker.cluster.cluster import Cluster
from placement_worker.cluster.tuning import Tuning
from placement_worker.engine.queue import candidates
from placement_worker.engine.queue.barriers import Barriers
from placement_worker.engine.queue.unschedulable import UnschedulableQueue
from placement_worker.engine.scheduling.run import RunPlacer
from placement_worker.engine.store.codec import Codec
from placement_worker.engine.store.task_codec import TaskCodec
from placement_worker.rules.counted import Bounds
from placement_worker.selection import shared_rankings
from placement_worker.selection.effort import STEP
from placement_worker.selection.scan import scan
from placement_worker.selection.search import Search
from tests.oracle.hosted_engine import HostedEngine, compact
from tests.oracle.playback import play

# Each has a tuning and the cost of a walk's step. If steps are dear, even a small cell has walks that are too long.
# With the default `few_rows`, any constraint leaves few enough nodes of a small cell to have just those scanned.
FORCING = {
    "default": (None, STEP),
    "shared": (Tuning(scan_micros=1000, few_rows=0, short_column=0), 4),
    "private": (Tuning(scan_micros=0, few_rows=0, short_column=0, top_length=3, block_bits=2), STEP),
    "both": (Tuning(scan_micros=16, few_rows=3, shared_entries=60, change_log_length=40, cache_size=60_000), 3),
}


@contextmanager
def no_shortcuts():
    """Every try is a full cycle and scan, no gate or barrier spares one, and a change to a node empties all caches."""

    def forgetting(change):
        def changed(cluster, node):
            change(cluster, node)
            cluster.node_caches.clear()

        return changed

    def scanning(search, kind):
        return scan(search._cluster, kind.filters, kind.scorers, None)

    with (
        patch.object(Cluster, "refresh_state", forgetting(Cluster.refresh_state)),
        patch.object(Cluster, "remove_node", forgetting(Cluster.remove_node)),
        patch.object(UnschedulableQueue, "class_that_suits", lambda *_: None),
        patch.object(Search, "best", scanning),
        patch.object(shared_rankings.SharedRankings, "best", lambda *_: None),
        patch.object(RunPlacer, "place", lambda *_: False),
        patch.object(Bounds, "opens", lambda *_: True),
        patch.object(Barriers, "put_up", lambda *_: None),
        patch.object(TaskCodec, "write", Codec.write),
    ):
        yield


class TracedEngine(HostedEngine):
    """Most events have a trace, and all that a shell would take is kept."""

    def __init__(self, tuning):
        super().__init__(tuning=tuning, stores=True)
        self.sent, self.spans = 0, []

    def trace(self):
        self.sent += 1
        return f"trace{self.sent}" if self.sent % 3 else None

    def note(self, output):
        super().note(output)
        self.spans += [[output.decisions[index].seq, *trace] for index, trace in output.traces.items()]
        self.spans += output.waits


def all_output(history, tuning=None, step=STEP):
    """What `play` gives, then the traces and waits, and then the stored records."""
    engine = TracedEngine(tuning)
    short_line = 1 if tuning else candidates._FEW
    with patch.object(shared_rankings, "STEP", step), patch.object(candidates, "_FEW", short_line):
        log = play(engine, history)
    return [*log, *engine.spans, *sorted((key.decode(), value.decode()) for key, value in compact(engine.changelog))]
