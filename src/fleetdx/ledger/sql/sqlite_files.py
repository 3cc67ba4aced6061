"""The files of a SQLite ledger, which only its owner can read unless they choose otherwise."""

import os
import sqlite3
from contextlib import suppress
from pathlib import Path


def create_private(path: Path) -> None:
    """Make an empty file if there is none. SQLite gives its own files beside it the same permissions."""
    # Closing a file that was already there would drop this process's locks on it.
    with suppress(OSError):  # it exists, or else SQLite will say what is wrong
        os.close(os.open(path.resolve(), os.O_CREAT | os.O_EXCL, 0o600))


def open_lock(ledger: Path, name: str, seconds: float) -> sqlite3.Connection:
    """An empty database beside the ledger, whose locks work on every operating system.

    Whoever may use the ledger may use this too. A lock is awaited for `seconds`.
    """
    path = Path(f"{ledger.resolve()}-{name}")
    if not path.exists():
        create_private(path)
        with suppress(OSError, AttributeError):  # only root gives a file away, and Windows has no owners
            like = ledger.stat()
            path.chmod(like.st_mode & 0o666)
            os.chown(path, like.st_uid, like.st_gid)
    return sqlite3.connect(path, timeout=seconds, isolation_level=None, check_same_thread=False)
