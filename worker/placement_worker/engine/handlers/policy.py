"""Applies policy updates."""

from placement_worker.engine.state.cell_state import CellState
from placement_worker.events.model import PolicyUpdate
from placement_worker.rules.rule import Change


def apply_update(state: CellState, update: PolicyUpdate, trace: str | None) -> bool:
    before, unschedulable = state.policy.current, state.queue.unschedulable
    horizon = state.window.horizon
    state.set_policy(update.changes if update.reset else state.policy.overrides | update.changes)
    if state.policy.current.dedupe_window > before.dedupe_window:
        state.window.floor = horizon
    if state.policy.current.roles != before.roles:
        unschedulable.notify_all()
    unschedulable.notify(Change.ANY_NODE)
    if state.tree is not None or state.policy.current.queues:
        state.share()
    return True
