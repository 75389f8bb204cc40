"""`placement-worker run` as a child process."""

import os
import signal
import subprocess
import sys
from pathlib import Path

from placement_worker.devbroker.tether import TetheredProcess
from tests.support.waiting import wait_until

ROOT = Path(__file__).parents[2]
PLACEMENT_WORKER = (str(Path(sys.executable).with_name("placement-worker")),)
QUICK_FAILOVER = {"PLACEMENT_SESSION_TIMEOUT": "2s"}


class Worker:
    """Starts at once, and can be started again. `program` replaces the executable, say with a patched one."""

    def __init__(self, address, prefix, log_path, *options, env=None, program=PLACEMENT_WORKER, command="run"):
        http = () if "--http" in options else ("--http", "off")
        self.command = [
            *program,
            command,
            "--bootstrap-servers",
            address,
            "--prefix",
            prefix,
            *http,
            *map(str, options),
        ]
        self.log_path = log_path
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(("PLACEMENT_", "OTEL_"))}
        self._env = inherited | (env or {})
        self.start()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.kill()

    def start(self):
        with self.log_path.open("ab") as log:
            self._log_start = log.tell()
            self.process = TetheredProcess(self.command, cwd=ROOT, env=self._env, stdout=log, stderr=subprocess.STDOUT)

    @property
    def running(self):
        return self.process.poll() is None

    @property
    def log(self):
        """Standard output and error, of every start."""
        return self.log_path.read_text(errors="replace")

    def wait_for_log(self, text, count=1, timeout=90):
        def logged():
            running = self.running
            found = self.log.count(text) >= count
            assert found or running, f"the worker ended without logging {text!r}:\n{self.log[-3000:]}"
            return found

        wait_until(logged, lambda: f"{text!r} in the log:\n{self.log[-3000:]}", timeout)

    def wait_until_serving(self, timeout=90):
        """Wait until it has taken a partition since its latest start."""
        earlier = self.log_path.read_bytes()[: self._log_start].count(b"took the partition")
        self.wait_for_log("took the partition", earlier + 1, timeout)

    def stop(self, timeout=60):
        """Send SIGTERM and return the exit status. It raises if the worker does not end."""
        self.process.terminate()
        return self.process.wait(timeout)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)
