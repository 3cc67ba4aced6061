"""Commands for the texts of work orders."""

from pathlib import Path
from typing import Annotated

import typer

from fleetdx.cli.display.progress import progress
from fleetdx.cli.options import DatabaseUrl, check_output

app = typer.Typer()
orders = typer.Typer(
    no_args_is_help=True, help="Map work orders' texts to faults, routine work or nothing found."
)
app.add_typer(orders, name="orders")


@orders.command("list")
def list_(
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The CSV file to write.", show_default=False)
    ],
    fleet: Annotated[
        Path | None,
        typer.Argument(
            metavar="[FLEET]", help="A fleet file; by default, the ledger's orders.", show_default=False
        ),
    ] = None,
    every: Annotated[
        bool, typer.Option("--all", help="Also the lines that are mapped, with what mapped them.")
    ] = False,
    database_url: DatabaseUrl = None,
) -> None:
    """Write the unsure lines, grouped with their like. Fill in `means` with a fault, `routine` or `ok`."""
    from fleetdx.library.order_texts import write_order_lines

    check_output(output, fleet)
    with progress("Reading") as report:
        mapped, unsure = write_order_lines(
            output, fleet, every=every, database_url=database_url, progress=report
        )
    typer.echo(f"Of the orders with only a text, {mapped:,} are mapped and {unsure:,} are not.")
    typer.echo(f"Wrote {typer.format_filename(output)}.")


@orders.command("map")
def map_(
    file: Annotated[
        Path, typer.Argument(help="A table with the columns `text` and `means`.", show_default=False)
    ],
    database_url: DatabaseUrl = None,
) -> None:
    """Store what texts mean in the ledger, and join their orders again."""
    from fleetdx.formats.text_map import read_text_map
    from fleetdx.runtime.service import Service
    from fleetdx.runtime.service_settings import ServiceSettings

    mapped = read_text_map(file)
    with Service.open(ServiceSettings.load(database_url=database_url)) as service:
        changed = service.feed.map_texts(mapped)
    typer.echo(f"Stored {len(mapped):,} lines, which change {changed:,} orders.")
