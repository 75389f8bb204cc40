"""Plays a scenario to the engine as a resource manager would: each victim is asked for again, unchanged."""

import json
import random
from math import inf

from placement_worker.events.model import SECOND
from tests.oracle.hosted_engine import HostedEngine
from tests.oracle.playback import START
from tests.queues.ledger import Ledger

DELAYS = (0, 0, 1, 20, 290)
MOST_EVICTIONS = 1000


def run(scenario, seed):
    """Yields each decision with the ledger as it was before, and a "rest" for each stretch in which nothing happens.

    The last rest lasts for ever. A release is for whichever attempt is the latest, and ends the asking.
    """
    engine, ledger, chance = HostedEngine(), Ledger(), random.Random(seed)
    pending, latest, evictions = list(scenario), {}, 0

    def next_time():
        wake_at = inf if engine.wake_at is None else (engine.wake_at - START) / SECOND
        return min([wake_at, *(event["at"] for event in pending)])

    def decisions():
        nonlocal evictions
        delay = chance.choice(DELAYS)
        for decision in engine.take():
            yield decision, ledger
            ledger.note(decision)
            if decision["type"] == "task.evicted":
                evictions += 1
                assert evictions < MOST_EVICTIONS, f"evictions never end with seed {seed}"
                pending.append(latest[decision["task"]] | {"attempt": decision["attempt"] + 1, "at": now + delay})

    while (now := next_time()) < inf:
        micros = START + round(now * SECOND)
        for event in [event for event in pending if event["at"] <= now]:
            if event not in pending:
                continue
            pending.remove(event)
            if event["type"] == "task.request":
                latest[event["task"]] = event
            elif event["type"] == "task.release":
                pending[:] = [each for each in pending if each.get("task") != event["task"]]
                event = event | {"attempt": latest[event["task"]].get("attempt", 0)}
            assert engine.apply(json.dumps(event).encode(), micros, micros) is None, event
            ledger.note(event)
            yield from decisions()
        engine.settle(micros)
        yield from decisions()
        yield {"type": "rest", "until": next_time()}, ledger
