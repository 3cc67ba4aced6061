"""The process of one periodic rebuild. It takes only the processor time that nothing else wants."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress


def main() -> None:
    # Diagnosis waits while the rebuild writes, so the thread that writes must not be kept off the processor.
    # A priority cannot be raised again, so that thread is started first.
    with ThreadPoolExecutor(1) as writer:
        writer.submit(int).result()
        _stand_back()
        from fleetdx.runtime.rebuild_job import run  # the imports alone take a second

        run(writer)


def _stand_back() -> None:
    """On Linux this is for the calling thread and those that it starts. There a merely nice thread would
    finish its time slice, some milliseconds, before a request got the core.
    """
    if sys.platform != "win32":
        os.nice(19)
    if sys.platform == "linux":
        with suppress(OSError):  # some sandboxes have no such policy
            os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))


if __name__ == "__main__":
    main()
