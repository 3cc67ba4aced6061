"""What a person needs beside a look's summaries: each reading lately, its usual band, and since when it is
off.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import chain

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.engine.compiled import Ints
from fleetdx.engine.model.looks import LookRecipe
from fleetdx.feeds.looks.conditions import expected
from fleetdx.feeds.looks.log import LookLog
from fleetdx.feeds.looks.pace import DAY
from fleetdx.feeds.looks.summaries import in_units, series_of, summary_name
from fleetdx.feeds.looks.visits import EARLY_SIGNS, Visit, renewed_at
from fleetdx.feeds.looks.windows import Series, usual_of

_PHRASES = ("lately", "usual low", "usual high", "days unusual")
_BAND = 2.5  # standard errors


def context_names(recipe: LookRecipe) -> list[str]:
    of_readings = [summary_name(reading, phrase) for phrase in _PHRASES for reading in recipe.readings]
    return of_readings + [summary_name(mark, "times lately") for mark in recipe.marks]


def context(recipe: LookRecipe, log: LookLog, visits: Sequence[Visit], wanted: Ints) -> Floats:
    """The `wanted` looks by `context_names`. Values are as they would read in the look's conditions.

    `lately` is the mean of the latest run of looks that stands out most, and the band is for such a mean.
    """
    series, noises = series_of(recipe, log, visits), recipe.conditions.noises
    usual, now = usual_of(series, wanted), log.times[wanted]
    centres = expected(recipe.conditions, log.cells_of(recipe.readings)[wanted]) + usual.means * noises
    firsts = log.times.searchsorted(
        np.maximum(renewed_at(now, visits), now - EARLY_SIGNS * recipe.horizon), "right"
    )
    rows = np.empty((len(wanted), len(_PHRASES), len(noises)))
    for entry, (first, look) in enumerate(zip(firsts.tolist(), wanted.tolist(), strict=True)):
        shifts, errors, lengths = _latest_run(
            series, first, look, usual.means[entry], usual.noises[entry], usual.doubts[entry]
        )
        centre, band = centres[entry], _BAND * errors * noises
        days = np.where(
            np.abs(shifts) > _BAND * errors, (now[entry] - log.times[look - lengths]) / DAY, np.nan
        )
        rows[entry] = (
            *(in_units(v, noises * 10) for v in (centre + shifts * noises, centre - band, centre + band)),
            days.round(1),
        )
    return np.hstack(
        [rows.reshape(len(wanted), len(_PHRASES) * len(noises)), _sightings(recipe, log, visits, wanted)]
    )


def _sightings(recipe: LookRecipe, log: LookLog, visits: Sequence[Visit], wanted: Ints) -> Floats:
    """In how many looks of the last horizon each code came, since the last renewal. None is NaN."""
    now = log.times[wanted]
    firsts = log.times.searchsorted(np.maximum(renewed_at(now, visits), now - recipe.horizon), "right")
    seen = (Counter(chain(*log.marks[first : look + 1])) for first, look in zip(firsts, wanted, strict=True))
    counts = [[times.get(mark, np.nan) for mark in recipe.marks] for times in seen]
    return np.array(counts).reshape(len(wanted), len(recipe.marks))


def _latest_run(
    series: Series, first: int, look: int, usual: Floats, noises: Floats, doubts: Floats
) -> tuple[Floats, Floats, Ints]:
    """By reading: the run's mean shift, its standard error, and how many looks before `look` it starts."""
    weights, values = (by_reading.T[first : look + 1][::-1] for by_reading in (series.weights, series.values))
    readings = np.arange(len(usual))
    totals = weights.cumsum(axis=0)
    totals[totals == 0] = np.nan
    shifts = (weights * (values - usual)).cumsum(axis=0) / totals
    errors = noises * np.sqrt(1 / totals + doubts)
    lengths = np.nan_to_num(np.abs(shifts) / errors, nan=-1).argmax(axis=0)
    return shifts[lengths, readings], errors[lengths, readings], lengths
