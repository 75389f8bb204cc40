"""Which faults strike in a run, and in what order."""

import random
from collections import Counter

BURST = 2  # faults in a row, so that some strike a recovery; then every cell must decide something again

# Each lane is a thread that goes through its faults in random order.
FULL = [
    {"kill_worker": 5, "freeze_worker": 4, "rolling_restart": 1},
    {"kill_worker": 5, "freeze_worker": 4, "rolling_restart": 1},
    {"cut_commit_reply": 6, "mute_commit_reply": 1, "deliver_commit_late": 3},
    {"cut_commit_reply": 6, "mute_commit_reply": 1, "deliver_commit_late": 3},
    {"cut_commit_reply": 6, "deliver_commit_late": 2},
    {"kill_broker": 2},
]
SHORT = [
    {"kill_worker": 1, "freeze_worker": 1},
    {"rolling_restart": 1},
    {"cut_commit_reply": 1, "mute_commit_reply": 1, "deliver_commit_late": 1},
    {"kill_broker": 1},
]


def run_lane(lane, seed, faults, recover, abandoned):
    """Strikes with each fault of the lane, and yields its kind once it is over. Calls `recover` before each burst."""
    chance = random.Random(seed)
    kinds = list(Counter(lane).elements())
    chance.shuffle(kinds)
    for index, kind in enumerate(kinds):
        if index % BURST == 0:
            recover()
        if abandoned.is_set():
            return
        getattr(faults, kind)(chance)
        yield kind
