"""Commands on a fleet file. `backtest` and `import` come here when they are given one."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from fleetdx.cli.columns import Columns
from fleetdx.cli.display.progress import progress
from fleetdx.cli.options import CostsOption, DatabaseUrl, JsonOption, check_output, for_a_person, print_json
from fleetdx.domain.errors import InputError

app = typer.Typer()

FleetArgument = Annotated[Path, typer.Argument(metavar="FLEET", help="The fleet file.", show_default=False)]


def is_fleet_file(path: Path | str, columns: Columns, **only_for_fleets: object) -> bool:
    """By its name. Options that do not fit the kind of file are refused, rather than passed over."""
    if Path(path).suffix.lower() == ".toml":
        if columns != Columns():
            raise InputError.at(
                path, None, "a fleet file names its own columns and formats, source by source"
            )
        return True
    for flag, given in only_for_fleets.items():
        if given is not None:
            raise InputError.at(
                path, None, f"--{flag.removesuffix('_')} is for a fleet file, whose name ends in .toml"
            )
    return False


@app.command()
def cases(
    fleet: FleetArgument,
    output: Annotated[Path, typer.Option("--output", "-o", help="The history to write.", show_default=False)],
) -> None:
    """Make an ordinary history of a fleet's signals and orders, for the test bench or another tool."""
    from fleetdx.cli.display.show_feed import say_what_was_read
    from fleetdx.library.fleets import write_cases

    check_output(output, fleet)
    with progress("Reading") as report:
        read, count = write_cases(fleet, output, progress=report)
    say_what_was_read(read)
    typer.echo(f"Wrote {count:,} cases to {typer.format_filename(output)}.")


@app.command()
def feed(
    fleet: FleetArgument,
    costs: CostsOption = None,
    as_json: JsonOption = False,
    database_url: DatabaseUrl = None,
) -> None:
    """Diagnose what is new in a fleet's files. Prints the new diagnoses, as JSON Lines when piped."""
    from fleetdx.cli.display import show_feed
    from fleetdx.library import fleets

    with progress("Reading") as report:
        done = fleets.feed(fleet, costs=costs, database_url=database_url, progress=report)
    shown = for_a_person(as_json)
    show_feed.say_what_was_read(done.read, stderr=not shown)
    if shown:
        show_feed.show_diagnoses(done.diagnoses)
    else:
        for line in done.lines:
            typer.echo(line)
    verdicts = Counter(diagnosis.verdict for diagnosis in done.diagnoses)
    counts = ", ".join(f"{verdicts[verdict]:,} {verdict}" for verdict in ("repair", "escalate", "ok"))
    typer.echo(f"{len(done.lines):,} new diagnoses: {counts}.", err=not shown)


def import_fleet(fleet: Path, until: str | None, database_url: str | None) -> None:
    from fleetdx.cli.display.show_feed import say_what_was_read
    from fleetdx.library import fleets

    with progress("Reading") as report:
        read = fleets.import_fleet(fleet, until=until, database_url=database_url, progress=report)
    say_what_was_read(read)
    known = f" as it was known before {until}" if until else ""
    typer.echo(
        f"Imported the fleet's past{known}, with {sum(read.repairs.values()):,} repairs to learn from."
    )


def backtest_fleet(
    fleet: Path,
    *,
    start: str | None,
    periods: int | None,
    costs: Path | None,
    audit_rate: float | None,
    seed: int,
    diagnoses: Path | None,
    html: Path | None,
    as_json: bool,
) -> None:
    from fleetdx.cli.display import show_feed
    from fleetdx.cli.display.terminal import show
    from fleetdx.library import fleets

    for output in (diagnoses, html):
        check_output(output, fleet, costs)
    with progress("Reading") as report:
        done = fleets.backtest(
            fleet,
            start=start,
            periods=periods,
            costs=costs,
            audit_rate=audit_rate,
            seed=seed,
            progress=report,
        )
    if diagnoses:
        done.write_diagnoses(diagnoses)
    if html:
        done.write_html(html)
    shown = for_a_person(as_json)
    show_feed.say_what_was_read(done.read, stderr=not shown)
    if shown:
        show([show_feed.display(done.played)])
    else:
        print_json([done.to_dict()])
