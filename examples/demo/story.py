"""The example events as scenes, and decisions as lines of text."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rich.table import Table
from rich.text import Text

from examples.demo.stack import console

Event = dict[str, Any]
EVENTS_FILE = Path(__file__).with_name("cluster.jsonl")
_COLOURS = {"assigned": "green", "waiting": "yellow", "failed": "red", "evicted": "magenta", "released": "cyan"}


@dataclass
class Scene:
    """A `#` line of the events file and the events under it. Scenes are a second apart on the virtual clock."""

    title: str
    events: list[Event] = field(default_factory=list)


def read_scenes() -> list[Scene]:
    scenes: list[Scene] = []
    for line in EVENTS_FILE.read_text().splitlines():
        if line.startswith("#"):
            scenes.append(Scene(line.removeprefix("#").strip()))
        elif line:
            scenes[-1].events.append(json.loads(line))
    return scenes


def show_title(scene: Scene) -> None:
    console.print(f"\n{scene.title}", style="bold")


def show_decision(decision: Event) -> None:
    kind = decision["type"].removeprefix("task.")
    row = Table.grid()
    for width in (5, 10, 12, None):
        row.add_column(width=width)
    number = Text(f"{decision['seq']:3}", "dim")
    row.add_row(number, Text(kind, _COLOURS.get(kind, "")), Text(decision["task"]), Text(_details(decision)))
    console.print(row)


def _details(decision: Event) -> str:
    if decision.get("reason") == "reclaimed":
        return f"{decision['node']}, reclaimed: {decision['message']}"
    if "message" in decision:
        return ": ".join(decision[name] for name in ("reason", "message") if name in decision)
    parts = [decision["node"], decision.get("reason"), decision.get("outcome")]
    for name, label in (("ports", "port"), ("gpus", "GPU")):
        if decision.get(name):
            parts.append(f"{label} {'+'.join(map(str, decision[name]))}")
    return ", ".join(filter(None, parts))
