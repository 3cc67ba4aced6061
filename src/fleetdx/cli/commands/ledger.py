"""Commands for the ledger."""

import dataclasses
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from fleetdx.cli.columns import Columns, with_columns
from fleetdx.cli.commands.fleets import import_fleet, is_fleet_file
from fleetdx.cli.display.progress import progress
from fleetdx.cli.options import (
    DatabaseUrl,
    IgnoreOption,
    KeepOption,
    check_output,
    refuse_options,
)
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
    replace: Annotated[
        bool,
        typer.Option("--replace", help="Overwrite confirmed cases that have these ids and other readings."),
    ] = False,
    ignore: IgnoreOption = None,
    keep: KeepOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print what was done as JSON.")] = False,
    database_url: DatabaseUrl = None,
) -> None:
    """Put confirmed cases into the ledger, all of them or none, or a fleet's past. Twice is harmless.

    The ledger remembers --ignore and --keep for every rebuild.
    """
    if is_fleet_file(file, columns, until=until):
        refuse_options(file, "a fleet file", replace=replace, ignore=ignore, keep=keep, json=as_json)
        return import_fleet(file, until, database_url)

    from fleetdx.cli.display.show_import import show_import
    from fleetdx.formats.history import read_outcomes
    from fleetdx.pipeline.imports import import_outcomes
    from fleetdx.training.leaks.choices import choices_of

    if not outcomes:
        return _import_history(file, columns, choices_of(ignore, keep), replace, as_json, database_url)
    refuse_options(file, "--outcomes", replace=replace, ignore=ignore, keep=keep)
    with progress("Reading") as report:
        sent = list(read_outcomes(file, columns))
        with _importing(database_url) as ledger:
            imported = import_outcomes(_service(ledger).recorder, sent, report)
    show_import(imported, "outcomes", as_json)


def _import_history(
    file: Path,
    columns: Columns,
    choices: dict[str, bool],
    replace: bool,
    as_json: bool,
    database_url: str | None,
) -> None:
    from fleetdx.cli.display.show_import import show_import
    from fleetdx.formats.history import read_history
    from fleetdx.pipeline.imports import import_history
    from fleetdx.rebuilds.set_aside import settings_for
    from fleetdx.training.leaks.asset_and_time import with_asset_and_time
    from fleetdx.training.leaks.choices import check_choices, with_choices
    from fleetdx.training.leaks.screen import sort_columns

    with progress("Reading") as report:
        history = read_history(file, columns)
        if not history.batch.names and not history.batch.codes:
            raise InputError.at(file, None, "there are no readings or codes; for outcomes, add --outcomes")
        check_choices(history.batch, choices)
        with _importing(database_url) as ledger:
            settings = with_choices(settings_for(ledger), choices)
            batch, _ = with_asset_and_time(history.batch, settings.keep, columns.day_first)
            cases = dataclasses.replace(history, batch=batch).confirmed()
            notes = sort_columns(cases, settings)[1].notes if len(cases) else {}
            imported = import_history(
                _service(ledger).recorder, cases, report, replace=replace, choices=choices
            )
    show_import(imported, "confirmed cases", as_json, len(history) - len(cases), notes)


@app.command()
def migrate(database_url: DatabaseUrl = None) -> None:
    """Make or upgrade the ledger's tables. Every other command does so too when it starts.

    It also finishes an import or a rename that was interrupted.
    """
    with _ledger(database_url) as ledger:
        finish_jobs(ledger)
        typer.echo(f"The ledger {ledger.name} is up to date.")


@ledger_app.command()
def report(
    period: Annotated[
        str | None,
        typer.Option(help="2027, 2027-01, 2027-01-31, this-month, last-month, this-year or last-year."),
    ] = None,
    first: Annotated[str | None, typer.Option("--from", metavar="DATE", help="A range's first day.")] = None,
    last: Annotated[str | None, typer.Option("--to", metavar="DATE", help="Its last day, included.")] = None,
    unit: Annotated[str | None, typer.Option(help="One of the report's other_units.")] = None,
    database_url: DatabaseUrl = None,
) -> None:
    """Print what the diagnoses have cost, as /v1/report gives it."""
    from msgspec.json import encode, format

    from fleetdx.runtime.cost_report import CostReport

    with _existing(database_url) as ledger:
        finish_jobs(ledger)
        reports = _service(ledger).reports
        costs = CostReport.of(ledger, reports, reports.days(period, first, last), unit)
        typer.echo(format(encode(costs.figures())))


@ledger_app.command()
def export(
    file: Annotated[Path, typer.Argument(help="The CSV file to write.")], database_url: DatabaseUrl = None
) -> None:
    """Write the confirmed cases as a history, each as it stood at its verdict."""
    from fleetdx.formats.atomic import replacing
    from fleetdx.rebuilds.history_export import Export

    with _existing(database_url) as ledger, progress("Exporting"):
        check_output(file, ledger.file)
        finish_jobs(ledger)
        confirmed = Export(ledger)
        with replacing(file, private=True) as output:
            output.writelines(text.encode() for text in confirmed.csv())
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


@ledger_app.command("stop-delivering")
def stop_delivering(
    to: Annotated[Literal["kafka", "webhook"], typer.Argument(help="What you no longer use.")],
    database_url: DatabaseUrl = None,
) -> None:
    """Discard the messages that wait for Kafka or the webhook, and keep no more until it is used again."""
    from fleetdx.ledger.outbox import TOPICS, Channel, Outbox

    channels: tuple[Channel, ...] = TOPICS if to == "kafka" else ("webhook",)
    with _existing(database_url) as ledger:
        parcels = sum(map(Outbox(ledger, time.time).discard, channels))
    typer.echo(f"Discarded {parcels:,} undelivered {'batches' if to == 'kafka' else 'calls'}.")


def finish_jobs(ledger: "Ledger") -> None:
    """Do what is left of any upgrade, import or rename, for a command that needs the ledger whole."""
    from fleetdx.ledger import jobs

    with ledger.read() as db:
        unfinished = jobs.unfinished(db)
    if any(job.kind != "announcement" for job in unfinished):  # those wait for a process that delivers
        _service(ledger).jobs.finish()


@contextmanager
def _importing(database_url: str | None) -> Iterator["Ledger"]:
    from fleetdx.ledger import jobs

    with _ledger(database_url) as ledger:
        try:
            yield ledger
        except KeyboardInterrupt:
            with ledger.read() as db:
                if any(job.kind == "import" for job in jobs.unfinished(db)):
                    typer.echo("The import was accepted. `serve` or `migrate` will store the rest.", err=True)
            raise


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
    from fleetdx.accounting.upgrades import finish_upgrade
    from fleetdx.formats.costs_file import read_costs
    from fleetdx.ledger import prices
    from fleetdx.rebuilds.model_cache import ModelCache
    from fleetdx.runtime.service import Service
    from fleetdx.runtime.service_settings import ServiceSettings

    finish_upgrade(ledger)
    settings = ServiceSettings.load()
    costs = prices.given_or_in_force(ledger, read_costs(settings.costs) if settings.costs else None)
    return Service(settings, ledger, costs, ModelCache(ledger, costs), time.time)
