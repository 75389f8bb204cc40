"""Whether Kafka answers this worker, also while the worker is idle or has no partition."""

import time

# The topic watch and the group's heartbeat each ask every two seconds, so one lost broker of several is no outage.
_AFTER_FAILURE_SECONDS = 5.0
_SILENCE_SECONDS = 15.0  # a frozen broker refuses nothing


class Contact:
    def __init__(self, servers: str) -> None:
        self._servers = servers
        self._heard_at: float | None = None
        self._cause: str | None = None

    def heard(self) -> None:
        self._heard_at, self._cause = time.monotonic(), None

    def failed(self, cause: str) -> None:
        self._cause = cause

    @property
    def problem(self) -> str | None:
        """None while Kafka is reachable."""
        if self._heard_at is None:
            return f"waiting for Kafka: {self._cause or f'no answer from {self._servers} yet'}"
        silence = time.monotonic() - self._heard_at
        if silence < (_AFTER_FAILURE_SECONDS if self._cause else _SILENCE_SECONDS):
            return None
        return f"waiting for Kafka for {silence:.0f} s: {self._cause or f'no answer from {self._servers}'}"
