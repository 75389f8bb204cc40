"""Child processes that cannot outlive this one."""

import subprocess
from collections.abc import Sequence
from typing import Any


class TetheredProcess(subprocess.Popen[bytes]):
    """A process that is killed when ours ends, even by SIGKILL, or when its `with` block does.

    A small shell waits on a pipe that only we hold, and the system closes that pipe however we end.
    """

    def __init__(self, command: Sequence[str], **options: Any) -> None:
        super().__init__(command, stdin=subprocess.DEVNULL, **options)
        self._guard = subprocess.Popen(
            ["/bin/sh", "-c", 'read -r _; kill -9 "$0"', str(self.pid)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def poll(self) -> int | None:
        status = super().poll()
        if status is not None:
            self._dismiss_guard()
        return status

    def wait(self, timeout: float | None = None) -> int:
        status = super().wait(timeout)
        self._dismiss_guard()
        return status

    def stop(self, grace_seconds: float) -> int:
        """Send SIGTERM, then SIGKILL if that is not enough, and return the exit status."""
        self.terminate()
        try:
            return self.wait(grace_seconds)
        except subprocess.TimeoutExpired:
            self.kill()
            return self.wait()

    def __exit__(self, *exception: Any) -> None:
        self.kill()
        super().__exit__(*exception)

    def _dismiss_guard(self) -> None:
        # Once the process is reaped, its id may be given to a stranger.
        with self._guard:
            self._guard.kill()
