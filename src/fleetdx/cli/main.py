"""The `fleetdx` command: gathers the subcommands and turns errors into messages."""

import sys
from typing import Annotated, NoReturn

import typer

from fleetdx.cli.commands import (
    backtest,
    bench,
    demo,
    diagnose,
    fleets,
    init,
    ledger,
    models,
    orders,
    serve,
    worker,
)
from fleetdx.cli.startup import start_quickly
from fleetdx.domain.errors import FleetdxError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for commands in (demo, init, backtest, fleets, diagnose, bench, ledger, models, orders, serve, worker):
    app.add_typer(commands.app)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"fleetdx {version('fleetdx')}")
        raise typer.Exit


@app.callback()
def _fleetdx(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Diagnose machines from their telemetry, explain each verdict, and count what it costs."""


def main() -> None:
    start_quickly()
    try:
        app(prog_name="fleetdx")
    except FleetdxError as error:
        _fail(str(error))
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))


def _fail(cause: str) -> NoReturn:
    from fleetdx.domain.redaction import redacted

    sys.exit(f"fleetdx: {redacted(cause)}")
