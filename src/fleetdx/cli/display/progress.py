"""Progress of long work, on a terminal's stderr. A pipe or a log gets none."""

import sys
from collections.abc import Iterable, Iterator, Sized
from contextlib import contextmanager
from typing import TypeVar

from fleetdx.domain.progress import OpenEndedProgress

_Cases = TypeVar("_Cases", bound=Sized)


def counted(parts: Iterable[_Cases], report: OpenEndedProgress) -> Iterator[_Cases]:
    """Each part, with a report of the cases done after it."""
    done = 0
    for part in parts:
        yield part
        report(None, f"{(done := done + len(part)):,} cases")


@contextmanager
def progress(doing: str) -> Iterator[OpenEndedProgress]:
    """A bar that is gone when the work ends.

    >>> with progress("Training") as report:
    ...     report(0.5, "Calibrating")
    """
    if not sys.stderr.isatty():
        yield lambda done, doing: None
        return

    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    from fleetdx.cli.display.terminal import console, plain

    columns = (
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.description}", markup=False),
    )
    with Progress(*columns, console=console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(plain(doing).plain, total=None)
        yield lambda done, doing: bar.update(
            task, total=None if done is None else 1.0, completed=done, description=plain(doing).plain
        )
