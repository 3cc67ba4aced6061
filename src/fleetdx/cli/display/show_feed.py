"""What was read of a fleet, and what its feed cost, as a person reads them."""

from collections.abc import Iterator, Sequence

from rich.console import Group, RenderableType

from fleetdx.cli.display.terminal import console, grid, plain
from fleetdx.domain.costs import Costs
from fleetdx.domain.messages import Diagnosis
from fleetdx.domain.wording import main_reason, money, prices_note
from fleetdx.feeds.exports import FleetReading
from fleetdx.feeds.report import Catches, FeedReport
from fleetdx.simulation.feed_backtest import FeedBacktest

_SHOWN = 30


def say_what_was_read(read: FleetReading, *, stderr: bool = False) -> None:
    """On stderr where stdout carries data."""
    console(stderr=stderr).print(Group(*map(plain, read.lines())), soft_wrap=True)


def show_diagnoses(diagnoses: Sequence[Diagnosis]) -> None:
    """The latest of those that call for something."""
    rows = [
        [
            f"{one.time:%Y-%m-%d %H:%M}",
            one.asset or "",
            one.verdict,
            "+".join(one.faults) or one.reason or "",
            main_reason(one),
        ]
        for one in diagnoses
        if one.verdict != "ok" and one.time
    ]
    if rows:
        earlier = f"and {len(rows) - _SHOWN:,} earlier" if len(rows) > _SHOWN else None
        console().print(grid(["time", "asset", "verdict", "what", "why"], rows[-_SHOWN:], caption=earlier))


def display(played: FeedBacktest) -> RenderableType:
    return Group(*_parts(played))


def _parts(played: FeedBacktest) -> Iterator[RenderableType]:
    yield ""
    yield grid(
        ["from", ">failures", ">caught", ">checks", ">cost", ">letting fail", "model"],
        [
            [
                *(
                    f"{period.start:%Y-%m-%d}",
                    f"{period.report.catches.failures:,}",
                    period.report.catches.percent,
                ),
                *(
                    f"{period.report.escalations:,}",
                    money(period.report.cost),
                    money(period.report.cost_letting_fail),
                ),
                str(period.rebuild.version or period.rebuild.champion or "none"),
            ]
            for period in played.periods
        ],
    )
    if (first := played.periods[0].rebuild).decision != "promoted":
        yield plain(f"It began with no model: {first.reason}.")
    yield from report_parts(played.report, played.costs)


def report_parts(report: FeedReport, costs: Costs) -> Iterator[RenderableType]:
    """The failures by fault, and the three ways to run the fleet."""
    catches = report.catches
    if by_fault := report.by_fault():
        rows = [
            [fault, f"{some.failures:,}", some.percent, _warning(some)] for fault, some in by_fault.items()
        ]
        yield grid(["fault", ">failures", ">caught", ">days of warning"], rows)
    ways = {
        "letting things fail": report.cost_letting_fail,
        "checking every new code": report.cost_checking_codes,
    }
    yield grid(
        ["", ">cost", ">fleetdx saves"],
        [
            ["fleetdx", money(report.cost), ""],
            *([way, money(cost), money(cost - report.cost)] for way, cost in ways.items()),
        ],
    )
    warning = f", with a median of {_warning(catches)} days of warning" if catches.caught else ""
    yield plain(
        f"Caught {catches.caught:,} of {catches.failures:,} failures ({catches.percent}){warning}, "
        f"for {report.escalations:,} checks and {report.wasted_repairs:,} needless repairs."
    )
    yield plain(f"A cost is on top of repairing what was broken. {prices_note(costs) or ''}", "dim")


def _warning(catches: Catches) -> str:
    return "-" if catches.warning_days is None else f"{catches.warning_days:.1f}"
