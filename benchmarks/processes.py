"""The ledgers and processes that a benchmark starts. Nothing here needs a peer's library."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.commands import Commands
from tests.servers import Postgres, running


@contextmanager
def empty_ledger(kind: str) -> Iterator[str]:
    if kind == "postgresql":
        with running(Postgres) as server:
            yield server.url
    else:
        with TemporaryDirectory() as folder:
            yield f"sqlite:///{folder}/fleetdx.db"


@contextmanager
def quiet_commands(**settings: object) -> Iterator[Commands]:
    """What they start is killed at the end, as nothing that it stored is wanted."""
    with TemporaryDirectory() as folder:
        commands = Commands(Path(folder), **settings)
        try:
            yield commands
        finally:
            for process in commands.started:
                process.kill()


def peer_command(module: str) -> tuple[str, ...]:
    """Followed by a function of `benchmarks.<module>` and its one argument, this runs it from any folder."""
    find = f"import sys; sys.path.insert(0, {str(Path(__file__).parents[1])!r})"
    call = f"import benchmarks.{module} as m; getattr(m, sys.argv[1])(sys.argv[2])"
    return sys.executable, "-c", f"{find}; {call}"


def cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")
