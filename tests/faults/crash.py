"""`python crash.py before|after module:Class.function ARGUMENTS` is fleetdx, killed at that function."""

import os
import pkgutil
import signal
import sys

from fleetdx.cli.main import main


def crashing(when, target):
    """The command that runs it."""
    return sys.executable, "-P", __file__, when, target


def _arm(when, target):
    module, _, path = target.partition(":")
    owner, _, name = path.rpartition(".")
    owner = pkgutil.resolve_name(f"{module}:{owner}")
    original = getattr(owner, name)

    def fatal(*arguments, **keywords):
        if when == "after":
            original(*arguments, **keywords)
        os.kill(os.getpid(), signal.SIGKILL)

    setattr(owner, name, fatal)


if __name__ == "__main__":
    _arm(sys.argv.pop(1), sys.argv.pop(1))
    main()
