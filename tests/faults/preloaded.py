"""fleetdx, loaded once so that each process of the fault suite is a fork and not seconds of imports."""

import os
import pkgutil
import signal
import sys

import fleetdx.stream.worker
import fleetdx.web.app  # noqa: F401
from fleetdx.cli.main import main
from fleetdx.engine.diagnoser import Diagnoser
from fleetdx.engine.model.model import Model
from fleetdx.formats.table_text import parse_table

Diagnoser(Model.of_table(parse_table("!,,smoke\nturbo,1,1\nok,1,0\n", "a table"))).warm_up()


def run(words, folder, environment, outputs, killed):
    """`fleetdx WORDS`. `killed` may be `("before" or "after", "module:Class.function")`."""
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    for descriptor, path in enumerate(outputs, start=1):  # stdout and stderr
        with path.open("ab") as file:
            os.dup2(file.fileno(), descriptor)
    if killed:
        _kill_at(*killed)
    sys.argv = ["fleetdx", *words]
    main()


def _kill_at(when, target):
    module, _, path = target.partition(":")
    owner, _, name = path.rpartition(".")
    owner = pkgutil.resolve_name(f"{module}:{owner}")
    original = getattr(owner, name)

    def fatal(*arguments, **keywords):
        if when == "after":
            original(*arguments, **keywords)
        os.kill(os.getpid(), signal.SIGKILL)

    setattr(owner, name, fatal)
