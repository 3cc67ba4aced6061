"""What an import stored, what it could not match, and how its columns will be taken."""

from collections.abc import Mapping

import typer
from msgspec.structs import asdict

from fleetdx.cli.display.show_columns import KEEP_HINT, columns_table, is_unusual
from fleetdx.cli.display.terminal import show
from fleetdx.cli.options import for_a_person, print_json
from fleetdx.pipeline.imports import Imported, spell_ids


def show_import(
    imported: Imported,
    what: str,
    as_json: bool,
    unconfirmed: int = 0,
    columns: Mapping[str, str] | None = None,
) -> None:
    """A pipe gets sentences too, and only the columns that are not learned from."""
    columns = columns or {}
    if as_json:
        return print_json([asdict(imported) | {"unconfirmed": unconfirmed, "columns": columns}])
    asides = {
        "already there": imported.unchanged,
        "passed over as unconfirmed": unconfirmed,
        "refused, as their cases were pruned, have too many outcomes or just changed": imported.refused,
    }
    counts = [f"{count:,} {why}" for why, count in asides.items() if count]
    typer.echo("; ".join([f"Imported {imported.stored:,} {what}", *counts]) + ".")
    if ids := imported.corrected:
        typer.echo(f"Confirmed cases that this corrected ({len(ids):,}): {spell_ids(ids)}.")
    if ids := imported.unmatched:
        typer.echo(
            f"Ids that match no case ({len(ids):,}): {spell_ids(ids)}. Their outcomes count once such a case "
            "comes. If the cases are here, check the ids: a spreadsheet turns 0042 into 42."
        )
    if columns and for_a_person(as_json):
        show([columns_table(columns)])
    elif unusual := [f"Column {name!r} is {note}." for name, note in columns.items() if is_unusual(note)]:
        typer.echo("\n".join([*unusual, KEEP_HINT]))
