"""Where the parts of a timeline are drawn. Every position is a percentage of the chart's width or height."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from statistics import median
from typing import NamedTuple

from fleetdx.feeds.overview.timeline import Timeline
from fleetdx.feeds.overview.traces import Trace
from fleetdx.ledger.listings.browse import Listed

_GAP = 5  # times the usual step between points, past which the line is broken
_LULL = 4  # points outside the band that are no farther apart than this are one excursion
_MARGIN = 0.08  # of the values' range, above them and below
_TICKS = 6
_HOURS_APART = (1, 3, 6, 12, 24, 48, 7 * 24, 14 * 24, 28 * 24, 91 * 24, 182 * 24, 364 * 24)


class Excursion(NamedTuple):
    """A run of points on one side of the band. `peak` is the position of the farthest."""

    side: int
    start: datetime
    end: datetime
    peak: int


class Plot(NamedTuple):
    """One reading. `line` and `band` are SVG paths, and `levels` are values with their heights."""

    trace: Trace
    line: str
    band: str
    outside: list[tuple[float, float]]
    levels: list[tuple[float, float]]
    excursions: list[Excursion]


@dataclass(frozen=True)
class TimelineChart:
    """`focus` is the moment that the page is about."""

    timeline: Timeline
    verdicts: Sequence[Listed]
    focus: datetime | None = None

    def x(self, time: datetime) -> float:
        start, end = self.timeline.start, self.timeline.end
        return round(100 * min(max((time - start) / (end - start), 0), 1), 2) if end > start else 100

    @cached_property
    def plots(self) -> list[Plot]:
        return list(map(self._plot, self.timeline.readings))

    @cached_property
    def code_marks(self) -> list[float]:
        """Codes that repeat would be drawn on top of each other."""
        return sorted({round(2 * self.x(t)) / 2 for times in self.timeline.codes.values() for t in times})

    @cached_property
    def ticks(self) -> list[tuple[float, str]]:
        start, end = self.timeline.start, self.timeline.end
        steps = [timedelta(hours=hours) for hours in _HOURS_APART]
        step = next((step for step in steps if (end - start) / step <= _TICKS), steps[-1])
        first = start.replace(hour=0, minute=0, second=0, microsecond=0)
        times = (first + step * n for n in range((end - first) // step + 1))
        return [(self.x(time), _tick(time, step)) for time in times if 3 < self.x(time) < 97]

    def _plot(self, trace: Trace) -> Plot:
        known = [value for value in (*trace.values, *trace.lows, *trace.highs) if value is not None]
        least, most = min(known), max(known)
        xs, sides = list(map(self.x, trace.times)), trace.sides()

        def y(value: float) -> float:
            share = (most - value) / (most - least) if most > least else 0.5
            return round(100 * (share + _MARGIN) / (1 + 2 * _MARGIN), 1)

        def through(values: Sequence[float | None], points: Sequence[int]) -> str:
            return " ".join(f"{xs[at]},{y(value)}" for at in points if (value := values[at]) is not None)

        runs = list(_unbroken(xs))
        edges = ((through(trace.highs, run), through(trace.lows, run[::-1])) for run in runs)
        return Plot(
            trace,
            "".join(f"M{through(trace.values, run)}h0" for run in runs),  # h0 makes a lone point a dot
            "".join(f"M{high} {low}z" for high, low in edges if high),
            [(xs[at], y(trace.values[at])) for at, side in enumerate(sides) if side],
            [(value, y(value)) for value in sorted({least, most})],
            list(_excursions(trace, sides)),
        )


def _unbroken(xs: Sequence[float]) -> Iterator[range]:
    """The runs of points between the asset's silences."""
    steps = [xs[at] - xs[at - 1] for at in range(1, len(xs))]
    longest = max(_GAP * median(steps or [0]), _GAP)
    starts = [0, *(at for at, step in enumerate(steps, 1) if step > longest)]
    return map(range, starts, [*starts[1:], len(xs)])


def _excursions(trace: Trace, sides: Sequence[int]) -> Iterator[Excursion]:
    """A lone point outside the band is chance, unless it is the latest."""
    runs: list[list[int]] = []
    for at in filter(sides.__getitem__, range(len(sides))):
        if runs and at - runs[-1][-1] <= _LULL and sides[runs[-1][-1]] == sides[at]:
            runs[-1].append(at)
        else:
            runs.append([at])
    for run in runs:
        if len(run) > 1 or run[-1] == len(sides) - 1:
            side = sides[run[0]]
            _, peak = max((side * trace.values[at], at) for at in run)
            yield Excursion(side, trace.times[run[0]], trace.times[run[-1]], peak)


def _tick(time: datetime, step: timedelta) -> str:
    if step.days > 28:
        return f"{time:%b %Y}"
    return f"{time:%H:%M}" if time.hour else f"{time.day} {time:%b}"
