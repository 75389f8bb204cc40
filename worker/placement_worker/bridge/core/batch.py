"""The events that one look at the changes gives, in an order that never shows the engine room that is taken."""

from dataclasses import dataclass, field

from placement_worker.events.model import InputEvent


@dataclass(slots=True)
class Batch:
    closed_nodes: list[InputEvent] = field(default_factory=list)  # new ones, with no room until their pods are in
    adoptions: list[InputEvent] = field(default_factory=list)
    updates: list[InputEvent] = field(default_factory=list)
    nodes: list[InputEvent] = field(default_factory=list)
    releases: list[InputEvent] = field(default_factory=list)
    requests: list[InputEvent] = field(default_factory=list)

    def in_order(self) -> list[InputEvent]:
        return [*self.closed_nodes, *self.adoptions, *self.updates, *self.nodes, *self.releases, *self.requests]
