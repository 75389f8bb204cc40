"""One bash that takes commands one at a time, so that variables and functions last as they do in a terminal."""

import os
import pty
import re
import select
import shlex
import signal
import subprocess
from contextlib import suppress

from tests.support.waiting import wait_until

_JOB_NOTICE = re.compile(r"^\S+: line \d+: +\d+ Killed .*\n", re.MULTILINE)  # of an earlier command, at any time


class Shell:
    def __init__(self, folder, logs, env):
        self._logs, self._count = logs, 0
        self._keyboard, self._terminal = pty.openpty()
        self._bash = subprocess.Popen(
            ["bash", "--norc", "-o", "pipefail"],
            cwd=folder,
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        self._ask("trap 'kill 0' EXIT; echo")  # if the test is killed, its pipe closes and the servers end

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        with self._bash:
            with suppress(AssertionError, OSError):
                self._ask("trap : TERM; kill 0; wait; echo", timeout=20)
            with suppress(ProcessLookupError):
                os.killpg(self._bash.pid, signal.SIGKILL)
        os.close(self._keyboard)
        os.close(self._terminal)

    def run(self, text, typed=None):
        """Returns its exit code, and its standard output and error as one. `typed` is entered on a terminal."""
        source, log = self._prepare(text)
        os.write(self._keyboard, (typed or "").encode())
        try:
            code = self._ask(f"{source} < {os.ttyname(self._terminal) if typed else os.devnull}; echo $?")
        except AssertionError as error:
            raise AssertionError(f"{error}: {text}\n{log.read_text()}") from None
        return int(code), _JOB_NOTICE.sub("", log.read_text())

    def start(self, text, ready):
        """Leaves it going, as in another terminal, once it has printed `ready`. Returns its id and its log."""
        source, log = self._prepare(text)
        pid = self._ask(f"{source} < {os.devnull} & echo $!")

        def is_ready():
            running = self.is_running(pid)
            found = ready in log.read_text()
            assert running, f"it ended: {text}\n{log.read_text()}"
            return found

        wait_until(is_ready, lambda: f"{ready!r} from {text}\n{log.read_text()}", 180)
        return pid, log

    def is_running(self, pid):
        return self._ask(f"kill -0 {pid} 2> {os.devnull}; echo $?") == "0"

    def _prepare(self, text):
        self._count += 1
        script, log = self._logs / f"{self._count}.sh", self._logs / f"{self._count}.log"
        script.write_text(text + "\n")
        log.touch()
        return f". {shlex.quote(str(script))} > {shlex.quote(str(log))} 2>&1", log

    def _ask(self, line, timeout=300):
        print(line, file=self._bash.stdin, flush=True)
        assert select.select([self._bash.stdout], [], [], timeout)[0], f"no end after {timeout} s"
        answer = self._bash.stdout.readline()
        assert answer, "the shell ended"
        return answer.strip()
