"""Commands for rebuilds and the models in service."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fleetdx.cli.commands.ledger import finish_jobs
from fleetdx.cli.options import (
    CostsOption,
    DatabaseUrl,
    IgnoreOption,
    JsonOption,
    KeepOption,
    ModelArgument,
    check_output,
)

if TYPE_CHECKING:
    from fleetdx.ledger import Ledger
    from fleetdx.rebuilds.releases import Releases

app = typer.Typer()
models = typer.Typer(no_args_is_help=True, help="What is in service: list, install, compare, pin, roll back.")
app.add_typer(models, name="models")

VersionArgument = Annotated[int, typer.Argument(metavar="VERSION", show_default=False)]
RedisUrl = Annotated[
    str | None, typer.Option(metavar="URL", help="The model cache, if not FLEETDX_REDIS_URL.")
]
OrInService = Annotated[
    int | None,
    typer.Argument(metavar="[VERSION]", help="By default, the one in service.", show_default=False),
]
SeenOption = Annotated[
    int | None,
    typer.Option(metavar="VERSION", help="Only if this model is in service; a repeat changes nothing."),
]
LimitOption = Annotated[int, typer.Option(min=1, max=1_000_000, help="How many to show, newest first.")]


@contextmanager
def _upgraded(database_url: str | None, *, create: bool = False) -> Iterator["Ledger"]:
    """Enough for a listing, which then need not import the engine."""
    from fleetdx.accounting.upgrades import finish_upgrade
    from fleetdx.ledger import Ledger
    from fleetdx.runtime.settings import Settings

    url = Settings.load(database_url=database_url).database_url
    with (Ledger.open if create else Ledger.open_existing)(url) as ledger:
        finish_upgrade(ledger)
        yield ledger


@contextmanager
def _releases(
    database_url: str | None, redis_url: str | None = None, costs: Path | None = None, *, create: bool = False
) -> Iterator["Releases"]:
    from fleetdx.formats.costs_file import read_costs
    from fleetdx.ledger import prices
    from fleetdx.rebuilds.releases import Releases
    from fleetdx.runtime.settings import Settings

    settings = Settings.load(database_url=database_url, redis_url=redis_url, costs=costs)
    given = read_costs(settings.costs) if settings.costs else None
    with _upgraded(database_url, create=create) as ledger:
        yield Releases(ledger, prices.given_or_in_force(ledger, given), settings.redis_url)


@app.command()
def rebuild(
    force: Annotated[
        bool, typer.Option("--force", help="Promote the new model whatever the gate says.")
    ] = False,
    ignore: IgnoreOption = None,
    keep: KeepOption = None,
    as_json: JsonOption = False,
    costs: CostsOption = None,
    database_url: DatabaseUrl = None,
    redis_url: RedisUrl = None,
) -> None:
    """Train a model on the ledger's confirmed cases, and put it in service if it earns that.

    The ledger remembers --ignore and --keep for every later rebuild.
    """
    from fleetdx.cli.display import show_models as show
    from fleetdx.cli.display.progress import progress
    from fleetdx.feeds import rebuilding
    from fleetdx.rebuilds.attempts import RebuildFailedError
    from fleetdx.rebuilds.set_aside import choose_columns
    from fleetdx.training.leaks.choices import choices_of

    with (
        _releases(database_url, redis_url, costs, create=True) as releases,
        progress("Reading the ledger") as report,
    ):
        finish_jobs(releases.ledger)
        if choices := choices_of(ignore, keep):
            choose_columns(releases, choices)
        try:
            done = rebuilding.rebuild(releases, force=force, progress=report)
        except RebuildFailedError as error:
            done, failure = error.rebuild, error
    show.either(as_json, [done], show.decision(done, releases.costs))
    if done.decision == "failed":
        raise failure


@models.command("list")
def list_(limit: LimitOption = 20, as_json: JsonOption = False, database_url: DatabaseUrl = None) -> None:
    """List the stored models."""
    from fleetdx.cli.display import show_models as show
    from fleetdx.ledger.models import Models

    with _upgraded(database_url, create=True) as ledger:
        stored = Models(ledger)
        versions, serving = stored.versions(limit), stored.in_service().version
        if serving and not any(version.in_service for version in versions):
            versions.append(stored.version(serving))
    show.either(as_json, versions, show.versions(versions))


@models.command()
def history(limit: LimitOption = 20, as_json: JsonOption = False, database_url: DatabaseUrl = None) -> None:
    """List the order of service, and where a rollback would lead."""
    from fleetdx.cli.display import show_models as show
    from fleetdx.ledger.models import Models

    with _upgraded(database_url) as ledger:
        terms = Models(ledger).terms(limit)
    show.either(as_json, terms, show.terms(terms))


@models.command()
def rebuilds(limit: LimitOption = 20, as_json: JsonOption = False, database_url: DatabaseUrl = None) -> None:
    """List what each rebuild decided, and why."""
    from fleetdx.cli.display import show_models as show
    from fleetdx.ledger.rebuilds import Rebuilds

    with _upgraded(database_url) as ledger:
        recorded = Rebuilds(ledger)
        recent, status = recorded.recent(limit), recorded.status()
    if underway := show.underway(status):
        typer.echo(underway, err=True)
    show.either(as_json, recent, show.decisions(recent))


@models.command()
def install(
    model: ModelArgument,
    pin: Annotated[bool, typer.Option("--pin", help="Keep rebuilds from replacing it.")] = False,
    note: Annotated[str | None, typer.Option(help="Shown beside it, in place of the file's name.")] = None,
    database_url: DatabaseUrl = None,
    redis_url: RedisUrl = None,
) -> None:
    """Put a model into service."""
    from fleetdx.cli.display.show_models import in_service
    from fleetdx.formats.models import read_model

    read = read_model(model)
    with _releases(database_url, redis_url, create=True) as releases:
        typer.echo(
            in_service(releases.install(read, note or typer.format_filename(model, shorten=True), pin=pin))
        )


@models.command()
def export(
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The model file to write.", show_default=False)
    ],
    version: OrInService = None,
    database_url: DatabaseUrl = None,
) -> None:
    """Write a stored model as a model file."""
    from fleetdx.formats.atomic import replacing

    check_output(output)
    with _releases(database_url) as releases:
        version = releases.serving() if version is None else version
        stored = releases.models.file(version)
    with replacing(output, private=True) as file:
        file.write(stored)
    typer.echo(f"Wrote model {version} to {typer.format_filename(output)}.")


@models.command()
def compare(
    first: VersionArgument,
    second: VersionArgument,
    as_json: JsonOption = False,
    costs: CostsOption = None,
    database_url: DatabaseUrl = None,
) -> None:
    """Price two stored models on the latest confirmed cases."""
    from fleetdx.cli.display import show_models as show
    from fleetdx.cli.display.progress import progress

    with _releases(database_url, costs=costs) as releases, progress("Comparing"):
        comparison = releases.compare(first, second)
        if comparison:
            shown = show.compared(first, second, comparison, releases.costs)
        else:
            shown = releases.why_incomparable(first, second)
    show.either(as_json, [comparison], shown)


@models.command()
def pin(
    version: OrInService = None,
    database_url: DatabaseUrl = None,
    redis_url: RedisUrl = None,
) -> None:
    """Put a stored model into service, and keep rebuilds from replacing it."""
    from fleetdx.cli.display.show_models import in_service

    with _releases(database_url, redis_url) as releases:
        typer.echo(in_service(releases.pin(version)))


@models.command()
def unpin(database_url: DatabaseUrl = None, redis_url: RedisUrl = None) -> None:
    """Let rebuilds replace the model in service again, and promote the challenger that waited."""
    from fleetdx.cli.display.show_models import in_service

    with _releases(database_url, redis_url) as releases:
        serving = releases.unpin()
    typer.echo(f"No model is pinned. {in_service(serving)}" if serving else "No model is pinned.")


@models.command()
def rollback(seen: SeenOption = None, database_url: DatabaseUrl = None, redis_url: RedisUrl = None) -> None:
    """Go back to the model that this one took over from, and pin it."""
    from fleetdx.cli.display.show_models import in_service

    with _releases(database_url, redis_url) as releases:
        typer.echo(in_service(releases.rollback(seen)))
