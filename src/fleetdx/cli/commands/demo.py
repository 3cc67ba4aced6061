"""The demo command."""

import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from fleetdx.cli.columns import Columns, with_columns
from fleetdx.domain.errors import InputError

app = typer.Typer()


@app.command()
@with_columns
def demo(
    columns: Columns,
    cases: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="End after N cases.", show_default=False)
    ] = None,
    history: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Play back your own confirmed cases, not the simulation."),
    ] = None,
    costs: Annotated[Path | None, typer.Option(metavar="FILE", help="Your prices.")] = None,
    seed: Annotated[int, typer.Option(min=0, help="Another seed gives another year.")] = 0,
    rate: Annotated[
        float | None, typer.Option(min=0.1, metavar="N", help="Cases a second.", show_default=False)
    ] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="The console's port; 0 takes a free one.")] = 0,
    browser: Annotated[bool, typer.Option(help="On a desktop, open the console.")] = True,
    server: Annotated[
        str | None,
        typer.Option(
            metavar="URL",
            help="Feed the simulated fleet to this running server, whose ledger will keep it. "
            "FLEETDX_TOKEN gives the token.",
        ),
    ] = None,
) -> None:
    """Watch the whole loop learn a simulated fleet. Leaves nothing behind."""
    if server and history:
        raise InputError("--server feeds only the simulated fleet; `fleetdx import` stores a history")
    _interrupt_on_signals()
    with suppress(KeyboardInterrupt):
        from fleetdx.cli.commands.run_demo import DemoOptions, run_feed, run_year

        choices = DemoOptions(cases, costs, seed, rate)
        if server:
            run_feed(choices, server)
        else:
            run_year(choices, history, columns, port, browser and sys.stdout.isatty())


def _interrupt_on_signals() -> None:
    """The first signal unwinds the demo, and no later one cuts its clearing up short."""
    stops = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]

    def interrupt(*_: object) -> None:
        for stop in stops:
            signal.signal(stop, signal.SIG_IGN)
        raise KeyboardInterrupt

    for stop in stops:
        signal.signal(stop, interrupt)
