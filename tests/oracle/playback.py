"""Plays a history (a list of input events with `at` in seconds) to the oracle or the engine, on a virtual clock."""

import json

from placement_worker.events.model import SECOND
from placement_worker.events.times import parse_duration, parse_time

START = parse_time("2026-01-01T00:00:00Z")


def timeline(history):
    at, events = 0, []
    for event in history:
        if isinstance(event, dict) and "at" in event:
            at = parse_duration(event["at"])
        events.append((START + at, event))
    return sorted(events, key=lambda entry: entry[0])


def input_time(history):
    return max((time for time, _ in timeline(history)), default=START)


def play(subject, history, horizon=3600):
    """Everything that happens, in order, as (time, kind, what): each "accepted" or "rejected" event, and "decision".

    Once an instant is over, a "reserved" entry lists the holders of each cell where they have changed.

    A task with a `runtime` is released that long after its assignment. An entry of type "outage" stops the worker for
    `down` seconds. It then gets the events that were sent meanwhile, and counts as behind for `behind` seconds more.
    At an entry of type "takeover" another worker carries on from the stored state. As in `simulate`, no lease lapses
    past the last entry. The clock stops `horizon` seconds after it.
    """
    log, runtimes, held = [], {}, {}
    pending = timeline(history)
    last_input = input_time(history)
    end = last_input + horizon * SECOND
    subject.set_input_time(last_input)

    def collect(now):
        for decision in sorted(subject.take(), key=lambda decision: decision["cell"]):
            log.append((now, "decision", decision))
            if decision["type"] != "task.assigned":
                continue
            identity = {name: decision[name] for name in ("cell", "task", "attempt")}
            runtime = runtimes.get(tuple(identity.values()))
            if runtime is not None:
                pending.append((now + parse_duration(runtime), {"type": "task.release", **identity}))
                pending.sort(key=lambda entry: entry[0])

    def settle(now):
        subject.settle(now)
        collect(now)
        holders = subject.holders()
        for cell in sorted(held.keys() | holders.keys()):
            if held.get(cell, []) != holders.get(cell, []):
                held[cell] = holders.get(cell, [])
                log.append((now, "reserved", {"type": "holders", "cell": cell, "holders": held[cell]}))

    back_at = caught_up_at = 0
    while True:
        times = [pending[0][0] if pending else None, subject.wake_at, caught_up_at if subject.behind else None]
        times = [time for time in times if time is not None]
        if not times or (now := max(min(times), back_at)) > end:
            return log
        subject.behind = now < caught_up_at
        while pending and pending[0][0] <= now and now >= back_at:
            sent, event = pending.pop(0)
            if isinstance(event, dict) and event.get("type") == "outage":
                if not subject.behind:
                    settle(now)
                    back_at = now + parse_duration(event["down"])
                    caught_up_at = back_at + parse_duration(event["behind"])
                continue
            if isinstance(event, dict) and event.get("type") == "takeover":
                subject.take_over(now)
                continue
            code = subject.apply(json.dumps(event).encode(), now, sent)
            log.append((now, "rejected", {"code": code, "event": event}) if code else (now, "accepted", event))
            if not code and "runtime" in event:
                runtimes[event.get("cell", "default"), event["task"], event.get("attempt", 0)] = event["runtime"]
            collect(now)
        settle(now)
