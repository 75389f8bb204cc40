"""The policy in force in one cell."""

from typing import Any

from msgspec import structs

from placement_worker.cluster.task import Terms
from placement_worker.engine.context import Config
from placement_worker.engine.state.changes import Changed


class CellPolicy:
    def __init__(self, config: Config, changed: Changed) -> None:
        self._config, self._changed = config, changed
        self._set({})

    def replace(self, overrides: dict[str, Any]) -> None:
        self._set(overrides)
        self._changed.policy[()] = None

    def _set(self, overrides: dict[str, Any]) -> None:
        config = self._config
        forced = {} if config.strategy is None else {"strategy": config.strategy}
        self.overrides = overrides  # the fields that events have set; the rest follow the configuration
        self.current = policy = structs.replace(config.defaults, **(overrides | forced))
        self.terms = Terms(policy.max_rounds, policy.retry_interval, policy.reserve_after)
