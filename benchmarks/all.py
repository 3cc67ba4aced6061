"""fleetdx beside its peers through every interface, in one run: speed, commands, worker and serve."""

import argparse
import os
import platform
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from benchmarks import sets

PARTS = ["speed", "commands", "worker", "serve"]
LIBRARIES = [
    *(
        "fleetdx",
        "numpy",
        "numba",
        "pyarrow",
        "msgspec",
        "sqlalchemy",
        "faust-streaming",
        "fastapi",
        "uvicorn",
    ),
    *("pandas", "xgboost-cpu", "lightgbm", "quixstreams"),
]


def hardware() -> str:
    processor = platform.processor() or platform.machine()
    with suppress(OSError, IndexError):  # only Linux names it here
        processor = Path("/proc/cpuinfo").read_text().split("model name")[1].splitlines()[0].strip(":\t ")
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    load = f"load {os.getloadavg()[0]:.1f}"
    return f"{os.cpu_count()} cores of {processor}, {memory:.0f} GB, {platform.platform()}, {load}"


def installed(library: str) -> str:
    try:
        return f"{library} {version(library)}"
    except PackageNotFoundError:
        return f"no {library}"


def failures(parts: Sequence[str], arguments: Sequence[object]) -> list[str]:
    """Run each part in a process of its own, whatever became of the one before."""
    failed = []
    for part in parts:
        print(f"\n# {part}", flush=True)
        started = time.monotonic()
        if status := subprocess.call([sys.executable, "-m", "benchmarks", part, *map(str, arguments)]):
            failed.append(part)
        ending = f"failed with status {status} after" if status else "took"
        print(f"\n{part} {ending} {(time.monotonic() - started) / 60:.1f} minutes.", flush=True)
    return failed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    sets.add_options(parser)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    options = parser.parse_args()
    sets.chosen(options)  # refuses a wrong folder, and makes a cache for the parts to share
    which = ["--sets", *options.sets] if options.sets else []
    which += ["--simulated"] * options.simulated
    print(hardware())
    print(", ".join([f"Python {platform.python_version()}", *map(installed, LIBRARIES)]))
    if failed := failures(options.parts, [options.data, "--cache", options.cache, *which]):
        sys.exit(f"failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
