"""The demo's `fleetdx serve`. If the demo is killed, this ends too, and removes the folder given to it."""

import os
import runpy
import shutil
import signal
import sys
import threading


def main() -> None:
    folder, sys.argv[1:] = sys.argv[1], ["serve"]
    orphaned = threading.Event()
    threading.Thread(target=_end_with_parent, args=[orphaned], daemon=True).start()
    try:
        runpy.run_module("fleetdx", run_name="__main__")
    finally:
        if orphaned.is_set():
            shutil.rmtree(folder, ignore_errors=True)


def _end_with_parent(orphaned: threading.Event) -> None:
    os.read(sys.stdin.fileno(), 1)
    orphaned.set()
    signal.raise_signal(signal.SIGINT)


if __name__ == "__main__":
    main()
