"""Programs from outside Python that these tests use."""

import os
import shutil
from contextlib import contextmanager

import pytest
from selenium.webdriver import Chrome, ChromeOptions, ChromeService

_QUIET_AND_OFFLINE = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--disable-dev-shm-usage",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
)


def require(*names):
    """The path of the first of these programs. Without any the test skips, except under CI, where it fails."""
    for name in names:
        if path := shutil.which(name):
            return path
    assert not os.environ.get("CI"), f"{names[0]} is not on PATH"
    pytest.skip(f"NOT TESTED: {names[0]} is not on PATH")


@contextmanager
def chromium(*flags):
    options = ChromeOptions()
    options.binary_location = require("chromium", "chromium-browser", "google-chrome")
    as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
    for flag in (*_QUIET_AND_OFFLINE, *as_root, "--window-size=1400,900", *flags):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with Chrome(options, ChromeService(require("chromedriver"))) as browser:
        yield browser
