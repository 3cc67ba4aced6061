"""`fleetdx init`, which drafts a fleet file."""

import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fleetdx.cli.display.progress import progress
from fleetdx.cli.options import check_output
from fleetdx.domain.errors import InputError

if TYPE_CHECKING:
    from fleetdx.formats.drafting.draft import Question

app = typer.Typer()


@app.command()
def init(
    files: Annotated[
        list[Path],
        typer.Argument(
            metavar="FILE...", help="The fleet's exports, or folders of them.", show_default=False
        ),
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The fleet file to write.")] = Path(
        "fleet.toml"
    ),
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace it if it exists.")] = False,
) -> None:
    """Draft a fleet file from a fleet's exports. What they do not tell is asked, or left marked."""
    from fleetdx.formats.drafting.draft import printable
    from fleetdx.formats.fleet.reading import open_fleet, summary_lines
    from fleetdx.library.drafts import draft_fleet

    check_output(output)
    shown, attended = typer.format_filename(output), _attended()
    if output.exists() and not (overwrite or (attended and typer.confirm(f"Replace {shown}?"))):
        raise InputError.at(output, None, "it exists already; give --overwrite, or another name with -o")
    draft = draft_fleet(files, output, overwrite=True, ask=_ask if attended else None)
    if draft.marks:
        for source in draft.sources:
            typer.echo(printable(source))
        typer.echo(f"\nWrote {shown}. Answer what is marked ASK: in it, before you use it:")
        typer.echo("\n".join(f"  {mark}" for mark in draft.marks))
        return
    try:
        with progress("Reading") as report, open_fleet(output, report) as export:
            read = summary_lines(export.summary)
    except InputError as error:
        raise InputError(f"{shown} was written, and needs an edit: {error}") from None
    typer.echo("\n".join(read))
    typer.echo(f"\nWrote {shown}, with its guesses as comments. Check them, and its horizon of 7 days. Then:")
    typer.echo(f"  fleetdx backtest {shlex.quote(shown)} --html savings.html")


def _attended() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()


def _ask(question: "Question") -> list[str] | None:
    from fleetdx.formats.drafting.draft import printable

    typer.echo(printable(f"{question.file}: {question.text}"))
    choices = {str(number): choice for number, choice in enumerate(question.choices, 1)}
    for number, choice in choices.items():
        typer.echo(printable(f"  {number}. {choice[:80]}"))
    wanted = "Their numbers, or 0 for none" if question.several else "Its number"
    while answer := typer.prompt(f"{wanted} (Enter leaves it marked)", "", show_default=False).strip():
        numbers = answer.replace(",", " ").split()
        if question.several and numbers == ["0"]:
            return []
        if numbers and set(numbers) <= choices.keys() and (question.several or len(numbers) == 1):
            return [choices[number] for number in numbers]
    return None
