"""Waiting on conditions, never on the clock."""

import time


def wait_until(condition, what, timeout=90, interval=0.1):
    """Return the first true value of `condition()`. `what` (text, or a function giving it) names it on failure."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout} s in vain for {what() if callable(what) else what}")
        time.sleep(interval)
    return value
