"""Waiting on conditions, never on the clock."""

import socket
import time


def wait_until(condition, what, timeout=90, interval=0.1):
    """Return the first true value of `condition()`. `what` (text, or a function giving it) names it on failure."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout} s in vain for {what() if callable(what) else what}")
        time.sleep(interval)
    return value


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
