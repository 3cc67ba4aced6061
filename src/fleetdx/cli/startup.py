"""Spares a short command needless work. Only the command line may do this, as it owns its process."""

import atexit
import ctypes
import gc
import os
from contextlib import suppress

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # options of glibc's `mallopt`


def start_quickly() -> None:
    gc.set_threshold(100_000)  # imports make many lasting objects and no garbage
    atexit.register(gc.freeze)  # and the system frees them sooner than the collector does
    # Our matrices are small, and on a busy host BLAS's threads spin for longer than they work.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # or Typer reads every package's metadata
    # Each batch takes arrays like the last one's. Given back, their memory would be paged in all over again.
    with suppress(AttributeError, TypeError):  # another C library
        ctypes.CDLL(None).mallopt(_TRIM_THRESHOLD, 128 << 20)
        ctypes.CDLL(None).mallopt(_MMAP_THRESHOLD, 32 << 20)
