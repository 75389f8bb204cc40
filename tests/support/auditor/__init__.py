"""Checks the worker's books from its topics alone. It imports nothing from the product.

It expects input like the tests send:
  - requests, updates, releases, move requests, and node and policy events, all valid, or else text that isn't a
    JSON object;
  - plain numbers for quantities and `max_runtime`, node capacities that never change, and copies that equal their
    original;
  - the events of one task, or of one node, on one partition;
  - updates that come after their request, and after the whole of its gang, on the gang's one partition;
  - `bad_gpus` that no stale version carries, on nodes that are never removed;
  - gangs whose members are asked for once, the default `max_rounds`, and a run shorter than `dedupe_window`.

It can't tell which policy was in force at a decision, so it checks neither the ranks of queues nor their limits.
Of the rules between tasks it checks only `distinct` by node. The release of an evicted task publishes nothing, so it
checks neither disruption budgets nor the room that `start_first` keeps.
"""

from tests.support.auditor.books import Finding, audit
from tests.support.auditor.follower import Auditor

__all__ = ["Auditor", "Finding", "audit"]
