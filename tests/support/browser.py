"""Headless Chromium, and axe-core's accessibility check in it."""

import os
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.observe.tools import chromium

__all__ = ["DESKTOP", "PHONE", "chromium", "screen", "violations"]

DESKTOP, PHONE = (1400, 900), (390, 844)

_AXE = Path(__file__).parents[2] / ".local" / "axe" / "node_modules" / "axe-core" / "axe.min.js"
_RUN = """
const done = arguments[0], words = ({ id }, node) => `${id} at ${node.target}: ${node.failureSummary}`;
axe.run({ resultTypes: ["violations"], preload: false }).then(
  ({ violations }) => done(violations.flatMap((rule) => rule.nodes.map((node) => words(rule, node)))),
  (error) => done([`axe failed: ${error}`]),
);
"""


@contextmanager
def screen(driver, size, scheme="light"):
    """A viewport of this (width, height), for a reader who prefers the `light` or the `dark` colour scheme."""
    metrics = {"width": size[0], "height": size[1], "deviceScaleFactor": 1, "mobile": False}
    driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
    driver.execute_cdp_cmd(
        "Emulation.setEmulatedMedia", {"features": [{"name": "prefers-color-scheme", "value": scheme}]}
    )
    try:
        yield
    finally:
        driver.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
        driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": []})


def violations(driver):
    """What axe-core finds wrong with the page as it is now, in words. Without it the test skips, or fails under CI."""
    if not _AXE.is_file():
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("ACCESSIBILITY WAS NOT CHECKED: install Node.js and npm, then run `make axe-core`")
    if not driver.execute_script("return 'axe' in window"):
        driver.execute_cdp_cmd("Runtime.evaluate", {"expression": _AXE.read_text()})  # a policy may forbid a script tag
    driver.set_script_timeout(120)
    return driver.execute_async_script(_RUN)
