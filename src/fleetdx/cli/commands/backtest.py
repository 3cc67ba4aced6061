"""The backtest command."""

from pathlib import Path
from typing import Annotated

import typer

from fleetdx.cli.columns import Columns, with_columns
from fleetdx.cli.commands.fleets import backtest_fleet, is_fleet_file
from fleetdx.cli.options import CostsOption, IgnoreOption, JsonOption, KeepOption, refuse_options

app = typer.Typer()

_HISTORY, _FLEET = "For a history", "For a fleet file"


@app.command()
@with_columns
def backtest(
    history: Annotated[
        Path, typer.Argument(metavar="FILE", help="A fleet file, or a history.", show_default=False)
    ],
    columns: Columns,
    costs: CostsOption = None,
    imported: Annotated[
        float,
        typer.Option(
            min=0, max=0.99, help="The oldest share, which trains the first model.", rich_help_panel=_HISTORY
        ),
    ] = 0.2,
    periods: Annotated[
        int | None,
        typer.Option(
            min=1, max=1000, help="A rebuild comes between each two.", show_default="12, or a fleet's months"
        ),
    ] = None,
    start: Annotated[
        str | None,
        typer.Option(
            "--from",
            metavar="DATE",
            help="Learn from what came before it.",
            show_default="half of the signals",
            rich_help_panel=_FLEET,
        ),
    ] = None,
    diagnoses: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write every revision as JSON Lines.", rich_help_panel=_FLEET),
    ] = None,
    html: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write one page for a manager.", rich_help_panel=_FLEET),
    ] = None,
    delay_days: Annotated[
        float, typer.Option(min=0, max=3650, help="How late each outcome comes.", rich_help_panel=_HISTORY)
    ] = 7,
    audit_rate: Annotated[
        float | None,
        typer.Option(help="The share of sure verdicts that a person checks.", show_default="0.02"),
    ] = None,
    comebacks: Annotated[
        float,
        typer.Option(
            min=0,
            max=1,
            help="The share of missed faults that come back and get an outcome.",
            rich_help_panel=_HISTORY,
        ),
    ] = 0,
    seed: Annotated[int, typer.Option(min=0, help="Draws the audits.")] = 0,
    ignore: IgnoreOption = None,
    keep: KeepOption = None,
    as_json: JsonOption = False,
) -> None:
    """Play a fleet's past through the whole loop, to see what it would have saved.

    Your ledger is not used.
    """
    if is_fleet_file(history, columns, from_=start, diagnoses=diagnoses, html=html):
        refuse_options(history, "a fleet file", ignore=ignore, keep=keep)
        return backtest_fleet(
            history,
            start=start,
            periods=periods,
            costs=costs,
            audit_rate=audit_rate,
            seed=seed,
            diagnoses=diagnoses,
            html=html,
            as_json=as_json,
        )

    from rich.console import Group

    from fleetdx.cli.display import show_backtest, show_models
    from fleetdx.cli.display.progress import progress
    from fleetdx.cli.display.show_columns import columns_table
    from fleetdx.engine.model.options import TrainSettings
    from fleetdx.formats.costs_file import read_costs
    from fleetdx.formats.history import read_history
    from fleetdx.library.training import ready_to_learn
    from fleetdx.runtime.service_settings import ServiceSettings
    from fleetdx.simulation.backtest import BacktestPlan
    from fleetdx.simulation.backtest import backtest as run_backtest
    from fleetdx.training.leaks.choices import choices_of, with_choices

    settings, prices = ServiceSettings.load(audit_rate=audit_rate), read_costs(costs)
    plan = BacktestPlan(imported, periods, delay_days, comebacks, seed, choices=choices_of(ignore, keep))
    with progress("Reading") as report:
        cases = ready_to_learn(
            read_history(history, columns), columns, with_choices(TrainSettings(), plan.choices)
        )
        done = run_backtest(cases, prices, settings, plan, report)
    rebuilds = [done.first, *(period.rebuild for period in done.periods)]
    taken = next((one.figures.columns for one in reversed(rebuilds) if one and one.figures.columns), {})
    shown = Group(*([columns_table(taken)] if taken else []), show_backtest.display(done, prices))
    show_models.either(as_json, [show_backtest.as_data(done) | {"columns": taken}], shown)
