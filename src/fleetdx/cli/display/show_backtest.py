"""A backtest as a person reads it, and as JSON."""

from typing import Any

from rich.console import Group, RenderableType

from fleetdx.cli.display.show_playback import COST_SHARE, periods_table, totals
from fleetdx.cli.display.terminal import plain
from fleetdx.domain.costs import Costs
from fleetdx.domain.wording import money, prices_note, spell_share
from fleetdx.evaluation.figures import figures
from fleetdx.simulation.backtest import Backtest
from fleetdx.simulation.playback import TrueCost


def display(done: Backtest, costs: Costs) -> RenderableType:
    tally, estimate = done.tally, done.report.estimated
    lines = [
        *totals(tally),
        f"Savings against people alone: {money(tally.savings)}, after {tally.audits:,} audits.",
        f"From its {done.report.bill.cases:,.0f} outcomes, fleetdx would have put the cost share at "
        f"{spell_share(estimate.cost_share)} "
        f"({spell_share(estimate.cost_share_low)} to {spell_share(estimate.cost_share_high)})."
        if estimate
        else f"fleetdx itself would have said: {done.report.note}",
    ]
    notes = [plain(note, "dim") for note in (COST_SHARE, prices_note(costs)) if note]
    return Group(plain(_start(done)), periods_table(done.periods), *map(plain, lines), *notes)


def as_data(done: Backtest) -> dict[str, Any]:
    periods = [{"start": p.start, **_figures(p.tally), "rebuild": p.rebuild} for p in done.periods]
    rest = {"imported": done.imported, "periods": periods, "estimated": done.report.estimated}
    return _figures(done.tally) | rest


def _figures(tally: TrueCost) -> dict[str, Any]:
    """Those of `evaluate --json`, with audits in the cost."""
    return figures(tally.bill) | {
        "cost": tally.bill.cost + tally.audit_cost,
        "cost_share": tally.cost_share,
        "savings": tally.savings,
        "audits": tally.audits,
        "audit_cost": tally.audit_cost,
    }


def _start(done: Backtest) -> str:
    if done.first is None:
        return "Starting with no model."
    if done.first.decision == "promoted":
        return f"Model 1 was trained on the first {done.imported:,} cases, which are not counted."
    return f"The first {done.imported:,} cases, which are not counted, gave no model: {done.first.reason}."
