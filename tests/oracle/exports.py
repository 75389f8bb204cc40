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
            loaded.step(engine.export(cell), now)
            yield export_without_seq(engine, cell), export_without_seq(loaded, cell)
