"""A stage of the demo's work, which is never silent for long: a bar on a terminal, and lines in a pipe."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from numba.core.event import Event, Listener, install_listener
from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from fleetdx.cli.display.terminal import plain
from fleetdx.domain.progress import OpenEndedProgress

_SECONDS_BETWEEN_LINES = 2


class _Stage(Listener):
    """It hears from numba of each function that is compiled, and not of those that are in its cache."""

    def __init__(self, show: OpenEndedProgress) -> None:
        self._show, self._step = show, ""
        self._begun = self._compiled = 0
        self._share: float | None = None

    def report(self, share: float | None, step: str) -> None:
        self._share, self._step = share, step
        self._show(share, step)

    def on_start(self, event: Event) -> None:
        self._begun += 1
        self._show(self._share, f"compiling the engine, once after an install ({self._compiled} done)")

    def on_end(self, event: Event) -> None:
        self._compiled += 1
        if self._compiled == self._begun:
            self._show(self._share, self._step)


@contextmanager
def stage(console: Console, name: str) -> Iterator[OpenEndedProgress]:
    """What is printed on `console` meanwhile goes above the bar."""
    with (_bar if console.is_interactive else _lines)(console, name) as show:
        listener = _Stage(show)
        with install_listener("numba:compile", listener):
            yield listener.report


@contextmanager
def _bar(console: Console, name: str) -> Iterator[OpenEndedProgress]:
    columns = (
        SpinnerColumn(),
        BarColumn(12),
        TimeElapsedColumn(),
        TextColumn("{task.description}", markup=False),
    )
    with Progress(*columns, console=console, transient=True) as bar:
        task = bar.add_task(name, total=None)
        yield lambda share, step: bar.update(
            task, total=None if share is None else 1.0, completed=share, description=f"{name}: {step}"
        )


@contextmanager
def _lines(console: Console, name: str) -> Iterator[OpenEndedProgress]:
    last = time.monotonic()

    def show(share: float | None, step: str) -> None:
        nonlocal last
        if time.monotonic() >= last + _SECONDS_BETWEEN_LINES:
            console.print(plain(f"{name}: {step}" if step else name), soft_wrap=True)
            last = time.monotonic()

    console.print(plain(name))
    yield show
