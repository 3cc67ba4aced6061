"""Commands for the ledger."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fleetdx.cli.columns import Columns, with_columns
from fleetdx.cli.commands.fleets import import_fleet, is_fleet_file
from fleetdx.cli.display.progress import progress
from fleetdx.cli.options import DatabaseUrl, check_output
from fleetdx.domain.errors import InputError

if TYPE_CHECKING:
    from fleetdx.ledger import Ledger
    from fleetdx.runtime.service import Service

app = typer.Typer()
ledger_app = typer.Typer(no_args_is_help=True, help="Report on, export, back up and prune the ledger.")
app.add_typer(ledger_app, name="ledger")


@app.command("import")
@with_columns
def import_(
    file: Annotated[Path, typer.Argument(metavar="HISTORY", help="Confirmed cases, or a fleet file.")],
    columns: Columns,
    outcomes: Annotated[
        bool, typer.Option("--outcomes", help="The file holds outcomes of cases that are sent, not readings.")
    ] = False,
    until: Annotated[
        str | None, typer.Option(metavar="DATE", help="Of a fleet file, only what was known before then.")
    ] = None,
    database_url: DatabaseUrl = None,
) -> None:
    """Put confirmed cases into the ledger, all of them or none, or a fleet's past. Twice is harmless."""
    if is_fleet_file(file, columns, until=until):
        return import_fleet(file, until, database_url)

    from fleetdx.formats.history import read_history, read_outcomes
    from fleetdx.pipeline.imports import import_history, import_outcomes

    with progress("Reading") as report:
        if outcomes:
            sent, blank = list(read_outcomes(file, columns)), 0
            with _ledger(database_url) as ledger:
                imported = import_outcomes(_service(ledger).recorder, sent, report)
        else:
            history = read_history(file, columns)
            blank = history.faults.count(None)
            if not history.batch.names and not history.batch.codes:
                raise InputError.at(
                    file, None, "there are no readings or codes; for outcomes, add --outcomes"
                )
            with _ledger(database_url) as ledger:
                imported = import_history(_service(ledger).recorder, history, report)
    asides = {
        "already there": imported.unchanged,
        "passed over as unconfirmed": blank,
        "refused, as their cases were pruned or have too many outcomes": imported.refused,
    }
    counts = [f"Imported {imported.stored:,} {'outcomes' if outcomes else 'confirmed cases'}"]
    typer.echo("; ".join(counts + [f"{count:,} {what}" for what, count in asides.items() if count]) + ".")


@app.command()
def migrate(database_url: DatabaseUrl = None) -> None:
    """Make or upgrade the ledger's tables. Every other command does so too when it starts."""
    with _ledger(database_url) as ledger:
        typer.echo(f"The ledger {ledger.name} is up to date.")


@ledger_app.command()
def report(database_url: DatabaseUrl = None) -> None:
    """Print what the diagnoses have cost, as /v1/report gives it."""
    from msgspec.json import encode, format

    with _existing(database_url) as ledger:
        typer.echo(format(encode(_service(ledger).reports.overall().figures())))


@ledger_app.command()
def export(
    file: Annotated[Path, typer.Argument(help="The CSV file to write.")], database_url: DatabaseUrl = None
) -> None:
    """Write the confirmed cases as a history, each as it stood at its verdict."""
    from fleetdx.formats.export import write_csv
    from fleetdx.rebuilds.history_export import Export

    with _existing(database_url) as ledger, progress("Exporting"):
        check_output(file, ledger.file)
        confirmed = Export(ledger)
        write_csv(confirmed.csv(), file)
    typer.echo(f"Wrote {confirmed.cases:,} confirmed cases to {file}.")


@ledger_app.command()
def backup(
    file: Annotated[Path, typer.Argument(help="The new file to write.")], database_url: DatabaseUrl = None
) -> None:
    """Copy the whole ledger into one file, while it stays in use."""
    from fleetdx.ledger.backup import back_up

    with _existing(database_url) as ledger, progress("Backing up") as report:
        check_output(file)
        rows = back_up(ledger, file, report)
    typer.echo(f"Backed up {rows:,} rows of {ledger.name} to {file}.")


@ledger_app.command()
def restore(
    file: Annotated[Path, typer.Argument(help="A backup.")], database_url: DatabaseUrl = None
) -> None:
    """Fill an empty ledger from a backup of either kind of database."""
    from fleetdx.ledger.backup import restore

    with _ledger(database_url) as ledger, progress("Restoring") as report:
        rows = restore(file, ledger, report)
    typer.echo(f"Restored {rows:,} rows to {ledger.name}.")


@ledger_app.command()
def prune(database_url: DatabaseUrl = None) -> None:
    """Prune unconfirmed cases older than FLEETDX_RETENTION_DAYS now; serve and workers do so too."""
    pruned = 0
    with _existing(database_url) as ledger, progress("Pruning") as report:
        for cases in _service(ledger).prune():
            pruned += cases
            report(None, f"{pruned:,} cases")
    typer.echo(f"Pruned {pruned:,} cases.")


def _url(flag: str | None) -> str:
    from fleetdx.runtime.settings import Settings

    return Settings.load(database_url=flag).database_url


def _ledger(database_url: str | None) -> "Ledger":
    from fleetdx.ledger import Ledger

    return Ledger.open(_url(database_url))


def _existing(database_url: str | None) -> "Ledger":
    from fleetdx.ledger import Ledger

    return Ledger.open_existing(_url(database_url))


def _service(ledger: "Ledger") -> "Service":
    """Without a model, which none of these commands needs."""
    from fleetdx.formats.costs_file import read_costs
    from fleetdx.ledger import prices
    from fleetdx.rebuilds.model_cache import ModelCache
    from fleetdx.runtime.service import Service
    from fleetdx.runtime.service_settings import ServiceSettings

    settings = ServiceSettings.load()
    costs = prices.given_or_in_force(ledger, read_costs(settings.costs) if settings.costs else None)
    return Service(settings, ledger, costs, ModelCache(ledger, costs), time.time)
