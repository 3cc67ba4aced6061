"""What pytest does before the first test: fresh kernels, markers from fixtures, and an order for workers."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.kernel_cache import cached_in, drop_stale_kernels, kernels_in

ROOT = Path(__file__).parents[1]
MARKER_OF_FIXTURE = {"servers": "server", "browser": "browser", "shared": "outside_data"}


def pytest_load_initial_conftests():
    """This runs before numba or fleetdx is imported."""
    # The user's own settings name real servers, so none may reach a test or its child processes.
    for name in list(os.environ):
        if name.upper().startswith("FLEETDX_"):
            del os.environ[name]
    os.environ.pop("NUMBA_CACHE_DIR", None)  # only the cache beside the source is kept fresh


def pytest_configure(config):
    if _is_worker(config):
        return
    drop_stale_kernels("fleetdx")
    if config.getoption("numprocesses") and kernels_in(ROOT / "src") - cached_in(ROOT / "src"):
        # Else each worker would compile the same kernels. If this fails, the tests will say why.
        subprocess.run([sys.executable, ROOT / "deploy/image/compile_kernels.py"])


@pytest.hookimpl(tryfirst=True)  # before `-m` and xdist read the markers
def pytest_collection_modifyitems(config, items):
    for item in items:
        for fixture in MARKER_OF_FIXTURE.keys() & item.fixturenames:
            item.add_marker(MARKER_OF_FIXTURE[fixture])
    if _is_worker(config):
        items.sort(key=_turn)


def _is_worker(config):
    return hasattr(config, "workerinput")


def _turn(item):
    """Long tests start first, so that none is left running alone."""
    markers = {marker.name for marker in item.iter_markers()}
    return "long" not in markers, "server" not in markers
