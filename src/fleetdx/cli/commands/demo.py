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
    days: Annotated[
        int | None,
        typer.Option(min=1, max=365, metavar="N", help="Send N days of feeds, and end.", show_default=False),
    ] = None,
    cases: Annotated[
        int | None,
        typer.Option(
            min=1, metavar="N", help="Send N cases in place of raw feeds, and end.", show_default=False
        ),
    ] = None,
    history: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Play back your own confirmed cases, not the simulation."),
    ] = None,
    costs: Annotated[Path | None, typer.Option(metavar="FILE", help="Your prices.")] = None,
    seed: Annotated[int, typer.Option(min=0, help="Another seed gives another fleet.")] = 0,
    rate: Annotated[
        float | None,
        typer.Option(min=0.1, metavar="N", help="Signals, or cases, a second.", show_default=False),
    ] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="The console's port; 0 takes a free one.")] = 0,
    browser: Annotated[bool, typer.Option(help="On a desktop, open the console.")] = True,
    server: Annotated[
        str | None,
        typer.Option(
            metavar="URL",
            help="Send simulated cases to this running server, whose ledger must hold no real ones. "
            "FLEETDX_TOKEN gives the token.",
        ),
    ] = None,
) -> None:
    """Watch fleetdx learn a simulated fleet from its raw feeds. Leaves nothing behind."""
    if server and history:
        raise InputError("--server feeds only the simulated fleet; `fleetdx import` stores a history")
    if days and (cases or history or server):
        raise InputError(
            "--days is for raw feeds, and --cases, --history and --server send cases; leave it out"
        )
    _interrupt_on_signals()
    with suppress(KeyboardInterrupt):
        from fleetdx.cli.commands.run_demo import DemoOptions, run_feed, run_raw_feeds, run_year

        choices, browser = DemoOptions(cases, costs, seed, rate), browser and sys.stdout.isatty()
        if server:
            run_feed(choices, server)
        elif cases or history:
            run_year(choices, history, columns, port, browser)
        else:
            run_raw_feeds(choices, days, port, browser)


def _interrupt_on_signals() -> None:
    """The first signal unwinds the demo, and no later one cuts its clearing up short."""
    stops = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]

    def interrupt(*_: object) -> None:
        for stop in stops:
            signal.signal(stop, signal.SIG_IGN)
        raise KeyboardInterrupt

    for stop in stops:
        signal.signal(stop, interrupt)
