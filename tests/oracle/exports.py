"""Exports a cell after each step of a history, and loads the export into an empty engine."""

import json
from datetime import UTC, datetime, timedelta
from itertools import groupby

from placement_worker import EmbeddedEngine
from tests.oracle.playback import timeline

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def export_without_seq(engine, cell):
    events = engine.export(cell)
    del events[0]["metadata"]["export"]["seq"]
    for event in events:  # at the limit on reservations, who has one depends on the order in which they were made
        event.get("progress", {}).pop("reserved", None)
    return events


def has_disruptions(engine, cell):
    return bool(engine._engine.cells[cell].state.disruptions.by_ref)


def without_requests(events):
    events[0]["metadata"]["export"].pop("waiting")
    return [event for event in events if event["type"] != "task.request"]


def round_trips(history):
    """Pairs of an export, and the export of the engine that has loaded it."""
    engine = EmbeddedEngine()
    for micros, entries in groupby(timeline(history), key=lambda entry: entry[0]):
        now = EPOCH + timedelta(microseconds=micros)
        while engine.next_step_at and engine.next_step_at < now:
            engine.step(now=engine.next_step_at)
        engine.step([json.dumps(event).encode() for _, event in entries], now)
        for cell in engine.cells():
            loaded = EmbeddedEngine()
            # An export leaves out disruptions, so a task that waits for a budget or for kept room would go ahead.
            kept = without_requests if has_disruptions(engine, cell) else list
            loaded.step(kept(engine.export(cell)), now)
            yield kept(export_without_seq(engine, cell)), kept(export_without_seq(loaded, cell))
