"""Finds Kubernetes' programs for the tests that need them."""

import os
import shutil
from pathlib import Path

import pytest

INSTALL = "micromamba create -p DIR -c conda-forge kubernetes-server kubernetes-client kubernetes-helm etcd"


def require_programs(*names):
    """The folder on the PATH that holds them. Without one the test skips, except under CI, where it fails."""
    found = shutil.which(names[0])
    if found and all(Path(found).with_name(name).exists() for name in names):
        return Path(found).parent
    problem = f"no folder on the PATH holds {' and '.join(names)}; run `{INSTALL}`, and add DIR/bin to the PATH"
    if os.environ.get("CI"):
        raise RuntimeError(problem)
    pytest.skip(f"NOT TESTED AGAINST KUBERNETES: {problem}")
