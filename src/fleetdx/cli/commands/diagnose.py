"""Commands to train a model and to diagnose with it."""

import sys
from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from msgspec.structs import asdict

from fleetdx.cli import options
from fleetdx.cli.columns import Columns, with_columns
from fleetdx.cli.display.progress import counted, progress
from fleetdx.domain.errors import InputError
from fleetdx.engine.model.options import Method, RowKind, TrainSettings

if TYPE_CHECKING:
    from fleetdx.engine.diagnoses import DiagnosedBatch

app = typer.Typer()
_USUAL = TrainSettings()


def _setting(text: str, **more: Any) -> Any:
    return typer.Option(help=text, rich_help_panel="Training", **more)


@app.command()
@with_columns
def train(
    history: options.HistoryArgument,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="The model file to write.")],
    columns: Columns,
    costs: options.CostsOption = None,
    as_json: options.JsonOption = False,
    rows: Annotated[RowKind, _setting("How cases become rows. `auto` blends four learners.")] = _USUAL.rows,
    method: Annotated[Method | None, _setting("Default: the one of least held-out cost.")] = None,
    tables: Annotated[int, _setting("How many minimised tables.")] = _USUAL.tables,
    seed: Annotated[int, _setting("The same history and seed give the same model.")] = _USUAL.seed,
    ignore: options.IgnoreOption = None,
    keep: options.KeepOption = None,
    per_model: Annotated[
        str | None, _setting("Give this reading's common labels tables of their own.", metavar="NAME")
    ] = None,
    catalogue: Annotated[Path | None, _setting("A file of each model of machine's features.")] = None,
    relevance: Annotated[Path | None, _setting("A file of the readings that matter for each fault.")] = None,
    half_life_days: Annotated[float | None, _setting("A case of this age counts half.")] = None,
    boundary: options.BoundaryOption = None,
    independent_boundary: options.IndependentBoundaryOption = None,
) -> None:
    """Learn a model from confirmed cases, and say what it will cost."""
    from fleetdx.library import verbs

    options.check_output(output, history, costs, catalogue, relevance)
    with progress("Reading the history") as report:
        model = verbs.train(
            history,
            costs=costs,
            columns=asdict(columns),
            progress=report,
            rows=rows,
            method=method,
            tables=tables,
            seed=seed,
            ignore=ignore,
            keep=keep,
            per_model=per_model,
            catalogue=catalogue,
            relevance=relevance,
            half_life_days=half_life_days,
            boundary=boundary,
            independent_boundary=independent_boundary,
        )
        model.save(output)
    training = {"model": str(output), **(model.training or {})}
    if options.for_a_person(as_json):
        from fleetdx.cli.display.show_training import training_report
        from fleetdx.cli.display.terminal import show

        show(training_report(training, model.diagnoser.costs))
    else:
        options.print_json([training])


@app.command()
@with_columns
def diagnose(
    model: options.ModelArgument,
    columns: Columns,
    cases: options.CasesArgument = "-",
    costs: options.CostsOption = None,
    cap: options.CapOption = None,
    method: options.MethodOption = None,
    boundary: options.BoundaryOption = None,
    independent_boundary: options.IndependentBoundaryOption = None,
    as_json: options.JsonOption = False,
    listed: Annotated[
        int, typer.Option("--show", min=0, help="On a terminal, list this many cases and count the rest.")
    ] = 20,
    glossary: options.GlossaryOption = None,
) -> None:
    """Give each case a verdict and say why. A terminal gets a table; a pipe gets JSON Lines."""
    from fleetdx.formats.history import read_cases
    from fleetdx.library.verbs import load

    options.check_cases(cases)
    diagnoser = load(
        model,
        costs=costs,
        cap=cap,
        method=method,
        boundary=boundary,
        independent_boundary=independent_boundary,
    ).diagnoser
    skipped = 0

    def skip(error: InputError) -> None:
        nonlocal skipped
        skipped += 1
        print(f"fleetdx: {error}", file=sys.stderr)

    batches = map(diagnoser.diagnose, read_cases(cases, columns, skip))
    if options.for_a_person(as_json):
        from fleetdx.cli.display.show_verdicts import show_verdicts
        from fleetdx.formats.glossary_file import read_glossary

        show_verdicts(batches, diagnoser.costs, listed, read_glossary(glossary))
    else:
        _write_json_lines(batches)
    if skipped:
        raise InputError(f"bad lines left out: {skipped:,}")


def _write_json_lines(batches: Iterable["DiagnosedBatch"]) -> None:
    with nullcontext(lambda *_: None) if sys.stdout.isatty() else progress("Diagnosing") as report:
        for batch in counted(batches, report):
            sys.stdout.buffer.write(batch.json_lines())
            sys.stdout.buffer.flush()
