"""Writes a file whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO

from fleetdx.domain.errors import InputError


@contextmanager
def replacing(path: Path, *, private: bool = False) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is complete. After a failure, `path` is as it was.

    It keeps the permissions of the file that it replaces. A new one that is `private` is its owner's alone.
    """
    try:
        if path.exists() and not path.is_file():  # a device or a pipe must be written, not replaced
            with path.open("wb") as file:
                yield file
        else:
            yield from _draft_of(path.resolve(), 0o600 if private else 0o666)
    except OSError as error:
        raise InputError.at(path, None, f"cannot be written: {error.strerror}") from None


def _draft_of(path: Path, mode: int) -> Iterator[BinaryIO]:
    draft = path.with_name(f".fleetdx-{secrets.token_hex(8)}.part")
    try:
        with open(draft, "xb", opener=partial(os.open, mode=mode)) as file:
            if path.exists():
                shutil.copymode(path, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
