"""The process of one periodic rebuild. It gives way to diagnosis, but still moves on a busy host."""

import os
from contextlib import suppress
from pathlib import Path

NICENESS = 5  # a quarter of a core that one ordinary process also wants


def main() -> None:
    os.nice(NICENESS)
    with suppress(OSError):  # if the host runs out of memory, Linux is to end this process first
        Path("/proc/self/oom_score_adj").write_text("1000")
    from fleetdx.runtime.rebuild_job import run  # the imports alone take a second

    run()


if __name__ == "__main__":
    main()
