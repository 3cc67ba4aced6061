"""Progress of long work, on a terminal's stderr. A pipe or a log gets none."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Report = Callable[[float | None, str], None]
"""Takes the share that is done (None when the total is unknown) and what is being done."""


@contextmanager
def progress(doing: str) -> Iterator[Report]:
    """A bar that is gone when the work ends.

    >>> with progress("Training") as report:
    ...     report(0.5, "Calibrating")
    """
    if not sys.stderr.isatty():
        yield lambda done, doing: None
        return

    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    from fleetdx.cli.terminal import console, plain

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
