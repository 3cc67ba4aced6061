"""Arguments and options that the commands on model files share."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from fleetdx.domain.errors import InputError
from fleetdx.engine.model.options import Method

ModelArgument = Annotated[Path, typer.Argument(metavar="MODEL", help="A model file or a table text.")]
HistoryArgument = Annotated[
    Path, typer.Argument(metavar="HISTORY", help="Confirmed cases: CSV, JSON Lines, Parquet or Excel.")
]
CasesArgument = Annotated[
    str,
    typer.Argument(
        metavar="CASES|-",
        help="A history file, JSON Lines of cases, or `event,confidence` lines. `-` is standard input.",
        show_default=False,
    ),
]
CostsOption = Annotated[
    Path | None,
    typer.Option(
        "--costs",
        envvar="FLEETDX_COSTS",
        help="A costs file. Without one, a ledger's own prices are used, else placeholders.",
    ),
]
GlossaryOption = Annotated[
    Path | None,
    typer.Option(
        "--glossary",
        envvar="FLEETDX_GLOSSARY",
        metavar="FILE",
        help="Plain names and units for a why: reading,name,unit.",
    ),
]
MethodOption = Annotated[
    Method | None,
    typer.Option("--method", help="How to tell several faults from one. Default: the model's own."),
]
CapOption = Annotated[
    float | None,
    typer.Option("--cap", help="Keep every confidence this far from 0 and 1. Default: the model's own."),
]
BoundaryOption = Annotated[
    float | None,
    typer.Option("--boundary", help="Name a fault above this probability, in place of least expected cost."),
]
IndependentBoundaryOption = Annotated[
    float | None,
    typer.Option("--independent-boundary", help="The same for the independent run of `combined`."),
]
IgnoreOption = Annotated[
    list[str] | None,
    typer.Option(
        "--ignore", metavar="NAME", help="A column to set aside. Repeatable.", rich_help_panel="Training"
    ),
]
KeepOption = Annotated[
    list[str] | None,
    typer.Option(
        "--keep",
        metavar="NAME",
        help="A column to learn from, though it seems to give the answer away. Repeatable.",
        rich_help_panel="Training",
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON Lines, as when piped.")]
HtmlOption = Annotated[
    Path | None, typer.Option("--html", help="Also write a self-contained report with plots.")
]


def for_a_person(as_json: bool) -> bool:
    return not as_json and sys.stdout.isatty()


def print_json(records: Iterable[object]) -> None:
    from fleetdx.domain.messages import encode

    for record in records:
        typer.echo(encode(record))


DatabaseUrl = Annotated[
    str | None,
    typer.Option(metavar="URL", help="The ledger, if not FLEETDX_DATABASE_URL or fleetdx.db here."),
]


def check_output(output: Path | None, *inputs: Path | None) -> None:
    """Refuse a place that cannot or should not be written, before any long work."""
    if output is None:
        return
    if output.is_dir():
        raise InputError.at(output, None, "this is a folder; give the name of a file")
    if not output.parent.is_dir():
        raise InputError.at(output, None, f"there is no folder {output.parent}")
    if any(given and given.resolve() == output.resolve() for given in inputs):
        raise InputError.at(output, None, "this is an input of the command; write to another file")


def refuse_options(path: Path, kind: str, **only_for_histories: object) -> None:
    """Options that would have no effect are refused, rather than passed over."""
    for flag, given in only_for_histories.items():
        if given:
            raise InputError.at(path, None, f"--{flag} is for a history, and does not go with {kind}")


def check_cases(cases: str) -> None:
    if cases == "-" and sys.stdin.isatty():
        raise InputError("no cases: name a file after the model, or pipe them in")


def write_text(path: Path, text: str) -> None:
    from fleetdx.formats.atomic import replacing

    with replacing(path) as file:
        file.write(text.encode())
