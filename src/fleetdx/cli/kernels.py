"""Loads cached kernels without numba's compiler, which is a quarter of a short command's time.

This replaces two private functions of numba, so it leaves a version that it was not tested with alone.
A kernel that is not cached still compiles, since compiling readies the compiler by itself.
"""

import sys
from functools import cache, wraps
from importlib import import_module
from typing import Any

_TESTED = (0, 68)


@cache
def load_kernels_quickly() -> None:
    if import_module("numba").version_info.short != _TESTED:
        return
    core: Any = import_module("numba.core")
    runtime, rebuild = import_module("numba.core.runtime").rtsys, core.environment._rebuild_env

    def load_overload(kept: Any, signature: Any, context: Any) -> Any:
        runtime.initialize(context)  # numba's own refreshes the whole context
        with kept._guard_against_spurious_io_errors():
            return kept._load_overload(signature, context)

    @wraps(rebuild)
    def rebuild_env(module: str, constants: Any, name: str) -> Any:
        # numba's own imports the module for its globals, which only object mode reads.
        return rebuild(module if module in sys.modules else "numba", constants, name)

    core.caching.Cache.load_overload, core.environment._rebuild_env = load_overload, rebuild_env
