"""Commands of the test bench that look inside a model: explain and export."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fleetdx.cli import options
from fleetdx.cli.columns import Columns, with_columns
from fleetdx.cli.display.progress import progress
from fleetdx.domain.errors import InputError, NotFoundError

if TYPE_CHECKING:
    from fleetdx.domain.batch import Batch
    from fleetdx.domain.messages import Case
    from fleetdx.engine.model.model import Model
    from fleetdx.engine.tables.table import Table

_CHANCE_CASES = 2  # a learned row of no more cases is not worth a sentence
_LABELS = """\
# A reading's labels are one event. A row's cell for the case's label applies; without one, TC is what
# the row's other labels leave. A trained model skips a label that it never learned.
"""
_BOOSTED = "# It is boosted: its figures are multiplied with those of the other boosted tables.\n"
TableOption = Annotated[int, typer.Option(min=1, help="Which of the model's tables.")]


@with_columns
def explain(
    model: options.ModelArgument,
    columns: Columns,
    cases: options.CasesArgument = "-",
    case_id: Annotated[
        str | None, typer.Option("--case", metavar="ID", help="Which case, of several.")
    ] = None,
    truth: Annotated[
        str | None, typer.Option(metavar="FAULTS", help="Say why this answer lost: `a+b` or `ok`.")
    ] = None,
    steps: Annotated[
        bool, typer.Option("--steps", help="Print one table's weights after each event.")
    ] = False,
    table: TableOption = 1,
    costs: options.CostsOption = None,
    cap: options.CapOption = None,
    method: options.MethodOption = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print the diagnosis and the truth's why as JSON.")
    ] = False,
    glossary: options.GlossaryOption = None,
) -> None:
    """Show how one case came to its verdict."""
    from fleetdx.cli.display.show_explanation import explanation_report
    from fleetdx.cli.display.terminal import show
    from fleetdx.domain.names import OK, clean_faults
    from fleetdx.evaluation.evaluate import respelled
    from fleetdx.evaluation.misdiagnoses import whys
    from fleetdx.formats.glossary_file import read_glossary
    from fleetdx.formats.history import read_cases
    from fleetdx.library.verbs import load
    from fleetdx.reports.steps import step_lines

    options.check_cases(cases)
    if steps and as_json:
        raise InputError("--steps prints text; give it or --json, not both")
    diagnoser = load(model, costs=costs, cap=cap, method=method).diagnoser
    case = _the_case(read_cases(cases, columns), case_id)
    (diagnosis,) = diagnoser.diagnose([case])
    real = () if truth is None else respelled(clean_faults([truth]), diagnoser.model.faults) or (OK,)
    lost = whys(diagnoser, case, real)
    if as_json:
        options.print_json([{**diagnosis.to_dict(), "truth": lost}])
        return
    if steps:
        _print_lines([*step_lines(diagnoser, case, table - 1), ""])
    show(explanation_report(diagnosis, lost, diagnoser.costs, read_glossary(glossary)))


def export(
    model: options.ModelArgument,
    table: TableOption = 1,
    profiles: Annotated[
        bool, typer.Option("--profiles", help="Print the folded table: a row a fault.")
    ] = False,
    sentences: Annotated[
        bool, typer.Option("--sentences", help="Print each fault's main rows in words.")
    ] = False,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FOLDER", help="Write every table, the profiles and the sentences."
        ),
    ] = None,
) -> None:
    """Print one of a model's tables as table text, or its faults as sentences."""
    from fleetdx.formats.models import read_model

    if profiles + sentences + (table > 1) + bool(output) > 1:
        raise InputError("give only one of --table, --profiles, --sentences and --output")
    loaded = read_model(model)
    if output:
        _write_folder(loaded, output)
    elif sentences:
        _print_lines(_sentence_lines(loaded))
    else:
        text = _profiles_text(loaded) if profiles else _table_text(loaded, table - 1)
        _print_lines(text.split("\n")[:-1])


def _the_case(batches: Iterable["Batch"], case_id: str | None) -> "Case":
    found: list[Case] = []
    for batch in batches:
        rows = [row for row, row_id in enumerate(batch.ids) if case_id in (None, row_id)]
        found += batch.take(rows[:2]).cases()
        if found and case_id is not None:
            break
        if len(found) > 1:
            raise InputError(f"there are several cases; choose one, as in --case {found[0].case_id!r}")
    if not found:
        raise NotFoundError("there are no cases" if case_id is None else f"there is no case {case_id!r}")
    return found[0]


def _write_folder(model: "Model", folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    if any(folder.iterdir()):
        raise InputError.at(folder, None, "the folder is not empty; give a new one")
    with progress("Exporting") as report:
        for at in range(model.table_count):
            report(at / model.table_count, "Exporting")
            options.write_text(
                folder / f"table-{at + 1:0{len(str(model.table_count))}}.txt", _table_text(model, at)
            )
    options.write_text(folder / "profiles.txt", _profiles_text(model))
    options.write_text(folder / "sentences.txt", "".join(f"{line}\n" for line in _sentence_lines(model)))
    typer.echo(f"Wrote {model.table_count} tables, profiles.txt and sentences.txt to {folder}", err=True)


def _table_text(model: "Model", at: int) -> str:
    from fleetdx.formats.table_text import write_table

    flags, table = f"--method exclusive --cap {model.options.cap:g}", model.table(at)
    labels = _LABELS * any(event.test == "=" for event in table.events)
    notes = labels + _BOOSTED * model.is_boosted(at)
    heading = f"# Table {at + 1} of {model.table_count}. For its own figures: {flags}\n"
    return heading + notes + write_table(table)


def _profiles_text(model: "Model") -> str:
    from fleetdx.formats.table_text import write_table

    return f"# A folded row for each fault.\n{write_table(model.profiles())}"


def _sentence_lines(model: "Model") -> Iterator[str]:
    from fleetdx.reports.sentences import sentences

    def tables() -> Iterator["Table"]:
        for at in range(model.table_count):
            report(at / model.table_count, "Reading the tables")
            if not model.is_boosted(at):
                yield model.table(at)

    with progress("Reading the tables") as report:
        said = sentences(tables(), _CHANCE_CASES * model.is_trained)
    for fault in model.faults:
        of_fault = said.get(fault, ["No row stands out: its cases have little in common."])
        yield from (fault, *(f"  {sentence}" for sentence in of_fault), "")


def _print_lines(lines: Iterable[str]) -> None:
    """A terminal is spared control characters; a pipe gets the text as it is."""
    from fleetdx.cli.display.terminal import plain

    safe = options.for_a_person(as_json=False)
    typer.echo("\n".join(plain(line).plain if safe else line for line in lines), color=True)
