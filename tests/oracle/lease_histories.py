"""A restore starts leases afresh. So either they never lapse, or the history says when the restores happen."""

import random


def with_endless_leases(history):
    """They are still stored and exported."""
    return [event | {"lease": "30d"} if event.get("lease") else event for event in history]


def with_takeovers(history, seed):
    """At a few times, and after most outages."""
    chosen, result = random.Random(seed), []
    for event in history:
        result.append(event)
        if chosen.random() < (0.7 if event["type"] == "outage" else 4 / len(history)):
            result.append({"type": "takeover", "at": event["at"]})
    return result
