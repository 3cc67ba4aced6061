"""A sweep of boundaries in a terminal: a curve as bars, a surface as a grid."""

from collections.abc import Iterator

from rich.console import RenderableType
from rich.text import Text

from fleetdx.cli.display.terminal import grid, plain
from fleetdx.domain.costs import Costs
from fleetdx.domain.wording import money, prices_note
from fleetdx.evaluation.sweep import Point, Sweep

_BAR = 12


def sweep_report(sweep: Sweep, costs: Costs) -> Iterator[RenderableType]:
    yield _curve(sweep) if len(sweep.boundaries) == 1 else _surface(sweep)
    rows = [_figures(sweep.chosen, sweep.chosen.label), _figures(sweep.untuned, sweep.untuned.label)]
    yield grid(
        ["", *_FIGURES], rows, title="Chosen from the middle of the flat region", caption=prices_note(costs)
    )
    yield plain(sweep.advice)


_FIGURES = [">cost", ">share", ">false +", ">false -", ">escalated"]


def _figures(point: Point, label: str) -> list[str]:
    counts = point.false_positives, point.false_negatives, point.escalations
    return [label, money(point.cost), f"{point.cost_share:.3f}", *(f"{count:,}" for count in counts)]


def _marked(sweep: Sweep, point: Point, text: str) -> Text:
    return plain(text, "bold reverse green" if point is sweep.chosen else "green" if point.flat else "")


def _curve(sweep: Sweep) -> RenderableType:
    longest = max(point.cost_share for point in sweep.points) or 1
    rows: list[list[str | Text]] = []
    for value, point in zip(sweep.values, sweep.points, strict=True):
        mark = " chosen" if point is sweep.chosen else " flat" if point.flat else ""
        bar = "█" * round(_BAR * point.cost_share / longest) + mark
        rows.append([*_figures(point, f"{value:.3f}"), plain(bar, "green" if point.flat else "")])
    return grid(
        ["boundary", *_FIGURES, ""], rows, title=f"Cost and cost share against the boundary ({sweep.method})"
    )


def _surface(sweep: Sweep) -> RenderableType:
    rows = (
        [plain(f"{value:g}"), *(_marked(sweep, point, f"{point.cost_share:.2f}") for point in row)]
        for value, row in zip(sweep.values, sweep.rows(), strict=True)
    )
    title = "Cost share against the boundary (down) and the independent boundary (across)"
    return grid(
        ["", *(f">{v:g}" for v in sweep.values)], rows, title=title, caption="Green is the flat region."
    )
