"""fleetdx beside its peers through every interface, in one run: speed, commands, worker and serve."""

import argparse
import subprocess
import sys
import time
from collections.abc import Sequence

from benchmarks import sets

PARTS = ["speed", "commands", "worker", "serve"]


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
    failed = failures(["versions"], [])
    failed += failures(options.parts, [options.data, "--cache", options.cache, *which])
    if failed:
        sys.exit(f"failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
