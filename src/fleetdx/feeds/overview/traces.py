"""Each reading of an asset over time, against the band that is usual for that asset."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from math import isnan

import numpy as np
from msgspec import Struct

from fleetdx.domain.batch import Floats
from fleetdx.engine.model.looks import LookRecipe
from fleetdx.engine.model.order_texts import LearnedTexts
from fleetdx.feeds.looks.cases import moment
from fleetdx.feeds.looks.conditions import expected, fit_conditions
from fleetdx.feeds.looks.log import COUNT, LookLog
from fleetdx.feeds.looks.summaries import in_units, series_of
from fleetdx.feeds.looks.visits import Visit, faulty_spans, renewed_at
from fleetdx.feeds.looks.windows import faulty_times, usual_of

MOST_POINTS = 90
_BAND = 3.0  # standard errors, which a sound reading leaves at one point in several charts
_MOST_DOUBT = 1.0  # a usual that is less sure than one sample gives no band


class Trace(Struct):
    """One reading. Each point is the mean of the looks since the point before.

    `values` are as they would read with the `given` conditions held as they were at one look. `lows` and
    `highs` are the usual band, which is null until the asset has a past. A `condition`, such as the weather,
    explains other readings, and comes after them. `departure` sums how far the points lie outside the
    band, in standard errors.
    """

    reading: str
    given: list[str]
    condition: bool
    departure: float
    times: list[datetime]
    values: list[float]
    lows: list[float | None]
    highs: list[float | None]

    def sides(self) -> list[int]:
        """By point: 1 above the band, -1 below it, else 0."""
        return [
            0 if low is None or high is None else (value > high) - (value < low)
            for value, low, high in zip(self.values, self.lows, self.highs, strict=True)
        ]


def traces_of(
    log: LookLog,
    visits: Sequence[Visit],
    recipe: LookRecipe | None,
    horizon: float,
    *,
    start: float,
    focus: float | None,
) -> list[Trace]:
    """Of the looks from `start` on, the most telling first. Earlier looks only say what is usual.

    A reading that the model does not summarise is set against its own past, net of nothing.
    Conditions are held as at the `focus`, or else the last look. With a `focus`, only what led up to it since
    the last repair counts as telling.
    """
    first = int(log.times.searchsorted(start))
    sent = [log.names[at] for at in np.flatnonzero(log.cells[first:, :, COUNT].any(axis=0)).tolist()]
    recipes = [recipe] if recipe and sent else []
    sound = np.isinf(faulty_times(log.times, faulty_spans(visits, horizon)))
    for name in sent:
        if not recipe or name not in recipe.readings:
            cells = log.cells_of([name])
            conditions = fit_conditions([cells[sound] if cells[sound, 0, COUNT].any() else cells])
            recipes.append(LookRecipe(horizon, [name], conditions, [], [], LearnedTexts(), [], 0.0))
    traces = (trace for one in recipes for trace in _traces(log, visits, one, first, focus))
    return sorted(traces, key=lambda trace: (trace.condition, -trace.departure, trace.reading))


def _traces(
    log: LookLog, visits: Sequence[Visit], recipe: LookRecipe, first: int, focus: float | None
) -> Iterator[Trace]:
    series, conditions = series_of(recipe, log, visits), recipe.conditions
    held = len(log) - 1 if focus is None else max(int(log.times.searchsorted(focus, "right")) - 1, 0)
    centres = expected(conditions, log.part(held, held + 1).cells_of(recipe.readings))[0]
    step = -((first - len(log)) // MOST_POINTS)
    firsts = np.arange(len(log) - step, first - 1, -step)[::-1]
    lasts = firsts + step - 1
    usual = usual_of(series, lasts)
    totals = np.add.reduceat(series.weights.T, firsts)
    totals[totals == 0] = np.nan
    means = np.add.reduceat((series.weights * series.values).T, firsts) / totals
    errors = np.where(usual.doubts <= _MOST_DOUBT, usual.noises * np.sqrt(1 / totals + usual.doubts), np.nan)
    beyond = np.maximum(np.abs(means - usual.means) / errors - _BAND, 0)
    if focus is not None:
        beyond = beyond[(log.times[firsts] > renewed_at(np.array([focus]), visits)) & (firsts <= held)]
    departures = np.nansum(beyond, axis=0)
    values, lows, highs = (
        in_units(centres + level * conditions.noises, conditions.noises * 10)
        for level in (means, usual.means - _BAND * errors, usual.means + _BAND * errors)
    )
    times = list(map(moment, log.times[lasts].tolist()))
    drivers = [recipe.readings[driver] for driver in conditions.drivers]
    for at, reading in enumerate(recipe.readings):
        if len(known := np.flatnonzero(totals[:, at] > 0)):
            yield Trace(
                reading,
                [] if reading in drivers else drivers,
                reading in drivers,
                round(float(departures[at]), 2),
                [times[point] for point in known.tolist()],
                values[known, at].tolist(),
                _or_null(lows[known, at]),
                _or_null(highs[known, at]),
            )


def _or_null(numbers: Floats) -> list[float | None]:
    return [None if isnan(number) else number for number in numbers.tolist()]
