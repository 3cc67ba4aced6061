"""Commands for serve and its tokens."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from fleetdx.cli.options import DatabaseUrl, GlossaryOption

if TYPE_CHECKING:
    from fleetdx.ledger.tokens import Tokens
    from fleetdx.web.site import Publishing

app = typer.Typer()
tokens_app = typer.Typer(no_args_is_help=True, help="Create, list and revoke the tokens that serve accepts.")
app.add_typer(tokens_app, name="tokens")


@app.command()
def serve(
    host: Annotated[
        str | None, typer.Option(help="Any but loopback needs a token.", show_default="127.0.0.1")
    ] = None,
    port: Annotated[int | None, typer.Option(help="0 takes any free one.", show_default="8300")] = None,
    costs: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Your prices, which the ledger keeps.")
    ] = None,
    time_zone: Annotated[
        str | None,
        typer.Option(metavar="ZONE", help="Of the fleet's days and months, such as Europe/Berlin."),
    ] = None,
    code_descriptions: Annotated[
        Path | None, typer.Option(metavar="FILE", help="What fault codes mean: code,description.")
    ] = None,
    glossary: GlossaryOption = None,
    audit_rate: Annotated[
        float | None,
        typer.Option(help="The share of sure verdicts that a person checks.", show_default="0.02"),
    ] = None,
    rebuild_interval: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="0 rebuilds only when asked.", show_default="3600")
    ] = None,
    database_url: DatabaseUrl = None,
    redis_url: Annotated[str | None, typer.Option(metavar="URL", help="The model cache.")] = None,
) -> None:
    """Run the API, the console, metrics and periodic rebuilds."""
    from fleetdx.monitoring import logs
    from fleetdx.web import server
    from fleetdx.web.app import create_app
    from fleetdx.web.settings import ServeSettings
    from fleetdx.web.site import open_site

    settings = ServeSettings.load(
        host=host,
        port=port,
        costs=costs,
        time_zone=time_zone,
        code_descriptions=code_descriptions,
        glossary=glossary,
        audit_rate=audit_rate,
        rebuild_interval=rebuild_interval,
        database_url=database_url,
        redis_url=redis_url,
    )
    logs.configure(settings)
    server.exit_on_signals()
    with (
        open_site(settings, _publishing() if settings.kafka_url else None) as site,
        server.listen(settings.host, settings.port) as listener,
    ):
        announce = partial(typer.echo, err=True) if settings.log_format == "text" else server.log.info
        announce(f"fleetdx is serving at {server.url_of(listener)}")
        server.run(create_app(site, settings.host), listener)


def _publishing() -> "Publishing":
    from fleetdx.stream.publishing import publishing

    return partial(publishing, despite_outage=True)


@tokens_app.command()
def create(
    name: Annotated[str, typer.Argument(help="Who it is for, such as workshop-3.")],
    role: Annotated[Literal["read", "send", "diagnose", "administer"], typer.Option(help="What it allows.")],
    days: Annotated[
        int | None, typer.Option(min=1, max=36_500, help="How long it lasts.", show_default="until revoked")
    ] = None,
    database_url: DatabaseUrl = None,
) -> None:
    """Print a new token's secret, once. From the first token on, every request needs one."""
    with _tokens(database_url) as tokens:
        typer.echo(tokens.create(name, role, days and days * 86_400))


@tokens_app.command("list")
def list_(database_url: DatabaseUrl = None) -> None:
    """Show the tokens in the ledger, without their secrets."""
    from fleetdx.cli.display.terminal import console, grid

    with _tokens(database_url) as tokens:
        rows = [
            (h.name, h.role, _minute(h.created_at), "expired" if h.expired else _minute(h.expires_at))
            for h in tokens.holders().values()
            if not h.revoked
        ]
    headings = ["name", "role", "created (UTC)", "expires (UTC)"]
    console().print(grid(headings, rows) if rows else "There are no tokens.")


@tokens_app.command()
def revoke(name: str, database_url: DatabaseUrl = None) -> None:
    """End a token and its sign-ins. Running servers refuse it within a second."""
    with _tokens(database_url) as tokens:
        tokens.revoke(name)
        none_left = not any(holder.in_force for holder in tokens.holders().values())
    typer.echo(f"Revoked {name!r}.")
    if none_left:
        typer.echo("The ledger has no token in force now, and every request still needs one.", err=True)


@tokens_app.command()
def reset(database_url: DatabaseUrl = None) -> None:
    """Once every token has ended, open the server to everyone on its own machine again."""
    with _tokens(database_url) as tokens:
        tokens.reset()
    typer.echo("Unless FLEETDX_TOKENS is set, requests from the server's own machine need no token.")


def _minute(seconds: float | None) -> str:
    return "never" if seconds is None else f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M}"


@contextmanager
def _tokens(database_url: str | None) -> Iterator["Tokens"]:
    from fleetdx.ledger import Ledger
    from fleetdx.ledger.tokens import Tokens
    from fleetdx.runtime.settings import Settings

    with Ledger.open(Settings.load(database_url=database_url).database_url) as ledger:
        yield Tokens(ledger)
