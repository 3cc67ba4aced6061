"""Halves the time that a short command takes. Only the command line may do this, as it owns its process."""

import atexit
import gc
import os
import sys


def start_quickly() -> None:
    gc.set_threshold(100_000)  # imports make many lasting objects and no garbage
    atexit.register(gc.freeze)  # and the system frees them sooner than the collector does
    # numba imports SciPy wherever it is installed, though no kernel needs it.
    sys.modules.setdefault("scipy", None)  # type: ignore[arg-type]
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # or Typer reads every package's metadata
