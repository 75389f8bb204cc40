"""Why a cell's tasks wait, as label values, and since when."""

import logging
from collections import Counter
from collections.abc import Mapping
from operator import attrgetter
from typing import NamedTuple, get_args

from placement_worker.engine.query.view import CellView
from placement_worker.events.decisions import Cause

log = logging.getLogger(__name__)

OTHER = "other"
_CHECKS = (
    "state",
    "taint",
    "role",
    "constraint",
    "distinct",
    "neighbors",
    "shunned",
    "skew",
    "revocable",
    "resource",
    "ports",
    "reserved",
    "within",
)
REASONS = (*(cause for cause in get_args(Cause) if cause != "no_fit"), "no_nodes", *_CHECKS, OTHER)


class Waits(NamedTuple):
    reasons: Mapping[str, int] = {}
    oldest_arrival: int | None = None  # not an age, so that the age grows while the cell can't be read


def read_waits(view: CellView, now: int) -> Waits:
    """It takes a pass over the waiting tasks, and some over the nodes."""
    waiting = view.state.queue.waiting
    reasons = Counter[str]()
    try:
        for group in view.waiting_groups(now):
            reasons[reason_label(group.reason)] += group.tasks
    except Exception:  # the fault that suspends a cell may strike here too, and its alert needs the metrics
        log.debug("can't explain the waiting tasks", extra={"cell": view.state.name}, exc_info=True)
        reasons = Counter({OTHER: len(waiting)})
    return Waits(reasons, min(map(attrgetter("arrived_at"), waiting.values()), default=None))


def reason_label(reason: str) -> str:
    """One of `REASONS`. What users choose, such as a resource's name or a rule's index, is left out."""
    code = "resource" if reason.startswith("short of ") else reason.partition(":")[0].replace(" ", "_")
    return code if code in REASONS else OTHER
