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
    {"cut_network": 4, "silence_network": 3, "throttle_worker": 3},
    {"kill_broker": 2},
]
SHORT = [
    {"kill_worker": 1, "freeze_worker": 1},
    {"rolling_restart": 1},
    {"cut_commit_reply": 1, "mute_commit_reply": 1, "deliver_commit_late": 1},
    {"cut_network": 1, "silence_network": 1, "throttle_worker": 1},
    {"kill_broker": 1},
]


def scaled(lanes, total):
    """The same mix of faults, with exactly `total` of them."""
    whole = sum(sum(lane.values()) for lane in lanes)
    result, wanted, given = [], 0, 0
    for lane in lanes:
        result.append({})
        for kind, count in lane.items():
            wanted += count
            result[-1][kind] = wanted * total // whole - given
            given += result[-1][kind]
    return result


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
