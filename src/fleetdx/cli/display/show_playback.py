"""A playback's periods and totals as a person reads them, for the demo and the backtest."""

from collections.abc import Sequence

from rich.console import RenderableType
from rich.text import Text

from fleetdx.cli.display.show_models import COLOURS
from fleetdx.cli.display.terminal import grid, plain
from fleetdx.domain.wording import money, spell_share
from fleetdx.ledger.rebuilds import Rebuild
from fleetdx.simulation.playback import PlayedPeriod, TrueCost

COST_SHARE = "Cost share: 1 is a person for every case, 0 is perfect. Audits are included."
_BAR = 12


def periods_table(periods: Sequence[PlayedPeriod]) -> RenderableType:
    rows = (
        (
            f"{period.start:%Y-%m-%d}",
            f"{period.tally.bill.cases:,.0f}",
            _percent(period.tally.bill.escalations, period.tally),
            _percent(period.tally.misdiagnoses, period.tally),
            _bar(period.tally.cost_share),
            rebuilt(period.rebuild) if period.rebuild else "",
        )
        for period in periods
    )
    return grid(["from", ">cases", ">escalated", ">wrong", "cost share", "then"], rows)


def period_line(period: PlayedPeriod) -> str:
    tally = period.tally
    return (
        f"From {period.start:%Y-%m-%d}: {tally.bill.cases:,.0f} cases, "
        f"{_percent(tally.bill.escalations, tally)} escalated, {_percent(tally.misdiagnoses, tally)} wrong, "
        f"cost share {spell_share(tally.cost_share)}"
    )


def rebuilt(done: Rebuild) -> Text:
    """`model 7 +urea_doser`, or `rebuild refused`."""
    if done.decision != "promoted":
        return plain(f"rebuild {done.decision}", COLOURS.get(done.decision, "dim"))
    new = done.figures.new_faults
    learned = f" +{new[0]}" if len(new) == 1 else f" +{len(new)} faults" if new else ""
    return plain(f"model {done.version}") + plain(learned, "bold cyan")


def totals(tally: TrueCost) -> list[str]:
    bill = tally.bill
    return [
        f"{bill.cases:,.0f} cases cost {money(bill.cost + tally.audit_cost)}: a cost share of "
        f"{spell_share(tally.cost_share)}.",
        f"People alone would cost {money(bill.cost_human)}, perfect diagnoses {money(bill.cost_perfect)}, "
        f"and doing nothing {money(bill.cost_nothing)}.",
    ]


def _percent(cases: float, tally: TrueCost) -> str:
    return f"{cases / max(tally.bill.cases, 1):.1%}"


def _bar(cost_share: float | None) -> Text:
    share = cost_share or 0.0
    whole, eighths = divmod(round(min(share, 1) * _BAR * 8), 8)
    colour = "red" if share >= 0.9 else "yellow" if share >= 0.4 else "green"
    return Text(f"{spell_share(cost_share)} ") + Text(
        ("█" * whole + " ▏▎▍▌▋▊▉"[eighths].strip()).ljust(_BAR), colour
    )
