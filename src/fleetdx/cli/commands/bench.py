"""Commands of the test bench that count cost: evaluate and tune."""

from pathlib import Path
from typing import Annotated, Literal, get_args

import typer
from msgspec.structs import asdict

from fleetdx.cli import options
from fleetdx.cli.columns import Columns, with_columns
from fleetdx.cli.commands import tables
from fleetdx.cli.display.progress import counted, progress
from fleetdx.domain.errors import InputError
from fleetdx.engine.model.options import Method

app = typer.Typer()


@app.command()
@with_columns
def evaluate(
    files: Annotated[
        list[Path],
        typer.Argument(
            metavar="MODEL... HISTORY",
            help="Model files or table texts, then confirmed cases. With --split, the history alone will do.",
        ),
    ],
    columns: Columns,
    costs: options.CostsOption = None,
    as_json: options.JsonOption = False,
    html: options.HtmlOption = None,
    split: Annotated[
        Literal["self", "time", "halves"] | None,
        typer.Option(
            help="Train afresh with each model's settings: on the whole history, its earlier half, "
            "or halves A and B in turn."
        ),
    ] = None,
    method: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help=f"Repeat it to compare methods: {', '.join(get_args(Method))}."),
    ] = None,
    cap: options.CapOption = None,
    boundary: options.BoundaryOption = None,
    independent_boundary: options.IndependentBoundaryOption = None,
    misdiagnoses: Annotated[
        int | None,
        typer.Option(min=0, help="How many misdiagnoses to explain.", show_default="5; 100 in --html"),
    ] = None,
    ignore: options.IgnoreOption = None,
    keep: options.KeepOption = None,
) -> None:
    """Count what verdicts cost on confirmed cases, against perfect and all-human diagnosis."""
    from fleetdx.formats.costs_file import read_costs
    from fleetdx.formats.history import read_history, stream_history
    from fleetdx.library.trials import Trials

    *models, history = files
    if not models and not split:
        raise InputError("give a model before the history, or --split to train on the history itself")
    if (ignore or keep) and not split:
        raise InputError("--ignore and --keep are for training; add --split, or give them to `train`")
    options.check_output(html, *files, costs)
    prices = read_costs(costs)
    changes = {"cap": cap, "boundary": boundary, "independent_boundary": independent_boundary}
    explained = misdiagnoses if misdiagnoses is not None else 100 if html else 5
    with progress("Reading the history") as report:
        trials = Trials(models, method or [], changes, prices, explained, report)
        if split:
            from fleetdx.training.leaks.choices import choices_of

            trained = trials.retrained(
                read_history(history, columns), split, columns, choices_of(ignore, keep)
            )
            runs = [run for run, _ in trained]
        else:
            runs, trained = trials.as_they_are(counted(stream_history(history, columns), report)), []
    if html:
        from fleetdx.reports.html import evaluations_page

        options.write_text(html, evaluations_page(runs, prices, history.name))
    for run in runs if misdiagnoses is None else ():
        del run.misdiagnoses[5:]
    if options.for_a_person(as_json):
        from fleetdx.cli.display.show_columns import columns_table
        from fleetdx.cli.display.show_evaluation import evaluations_report
        from fleetdx.cli.display.terminal import show

        ways = dict.fromkeys(tuple(taken.items()) for _, taken in trained)
        show([*(columns_table(dict(taken)) for taken in ways), *evaluations_report(runs, prices)])
    else:
        options.print_json([asdict(run) | {"columns": taken} for run, taken in trained] or runs)


@app.command()
@with_columns
def tune(
    model: options.ModelArgument,
    history: options.HistoryArgument,
    columns: Columns,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="MODEL", help="Save the model with what was chosen."),
    ] = None,
    costs: options.CostsOption = None,
    method: options.MethodOption = None,
    cap: options.CapOption = None,
    as_json: options.JsonOption = False,
    html: options.HtmlOption = None,
) -> None:
    """Plot cost against the boundary (both, under `combined`) on cases that the model has not seen."""
    from fleetdx.evaluation.sweep import sweep
    from fleetdx.formats.history import stream_history
    from fleetdx.library.verbs import load

    options.check_output(output, model, history, costs)
    options.check_output(html, model, history, costs, output)
    with progress("Reading the history") as report:
        loaded = load(model, costs=costs, method=method, cap=cap)
        swept = sweep(loaded.diagnoser, counted(stream_history(history, columns), report))
    prices = loaded.diagnoser.costs
    if output:
        chosen = swept.chosen.boundaries
        loaded.using(
            boundary=chosen["boundary"], independent_boundary=chosen.get("independent_boundary")
        ).save(output)
    if html:
        from fleetdx.reports.html import sweep_page

        options.write_text(html, sweep_page(swept, prices, history.name))
    if options.for_a_person(as_json):
        from fleetdx.cli.display.show_sweep import sweep_report
        from fleetdx.cli.display.terminal import plain, show

        show([*sweep_report(swept, prices), *([plain(f"Wrote {output}.")] if output else [])])
    else:
        options.print_json([swept])


app.command()(tables.explain)
app.command()(tables.export)
