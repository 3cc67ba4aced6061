"""An asset's past at a look, as the readings that a model takes.

Each summary follows from the looks up to its own and from what the orders then said, so a rebuild can work it
out afresh.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.domain.names import key
from fleetdx.engine.compiled import Ints
from fleetdx.engine.model.looks import LookRecipe, SummaryKind
from fleetdx.feeds.looks.conditions import residuals
from fleetdx.feeds.looks.log import COUNT, SPREAD, LookLog
from fleetdx.feeds.looks.pace import DAY, spell_span
from fleetdx.feeds.looks.visits import Visit, faulty_from, renewed_at
from fleetdx.feeds.looks.windows import WINDOWS, Series, count_marks, usual_of, window_of

_NAME_CHARACTERS = 200
_DECIMALS = 2


class Summary(NamedTuple):
    name: str
    kind: SummaryKind
    sensor: str  # the reading, code or part that it is of


def summary_name(sensor: str, phrase: str) -> str:
    return f"{sensor[:_NAME_CHARACTERS]}: {phrase}"


def summaries_of(recipe: LookRecipe) -> list[Summary]:
    """In the order of the columns that `summarise` gives."""
    short, long = (spell_span(window * recipe.horizon) for window in WINDOWS)
    phrases: dict[SummaryKind, tuple[Sequence[str], list[str]]] = {
        "shift": (recipe.readings, [f"shift over {short}", f"shift over {long}"]),
        "scatter": (recipe.readings, [f"scatter over {long}"]),
        "level": (recipe.readings, [f"level over {short}"]),
        "jitter": (recipe.readings, [f"jitter over {long}"]),
        "codes": (recipe.marks, [f"count over {short}", f"count over {long}"]),
        "ages": (recipe.parts, ["days since renewal"]),
    }
    return [
        Summary(summary_name(sensor, phrase), kind, sensor)
        for kind in recipe.kinds
        for phrase in phrases[kind][1]
        for sensor in phrases[kind][0]
    ]


def series_of(recipe: LookRecipe, log: LookLog, visits: Sequence[Visit]) -> Series:
    cells, horizon = log.cells_of(recipe.readings), recipe.horizon
    values, weights = residuals(recipe.conditions, cells)
    spreads = np.where(cells[:, :, COUNT] > 1, (cells[:, :, SPREAD] / recipe.conditions.noises) ** 2, -1.0)
    return Series(
        log.times / horizon, faulty_from(log.times, visits, horizon) / horizon, values, weights, spreads
    )


def summarise(recipe: LookRecipe, log: LookLog, visits: Sequence[Visit], wanted: Ints) -> Floats:
    """The `wanted` looks by summaries."""
    horizon, conditions, now = recipe.horizon, recipe.conditions, log.times[wanted]
    series = series_of(recipe, log, visits)
    fresh = renewed_at(now, visits)  # what came before may be the sign of a fault that has been put right
    usual = usual_of(series, wanted)
    # The first look after an order closes also holds the samples that came just before it did.
    mixed = np.where(fresh > -np.inf, log.times[log.times.searchsorted(fresh, "right")], fresh)
    short, long = (window_of(series, wanted, usual, mixed / horizon, span) for span in WINDOWS)

    def columns(kind: SummaryKind) -> Floats:
        match kind:
            case "shift":
                return np.hstack(
                    [in_units(w.shifts * conditions.noises, conditions.noises) for w in (short, long)]
                )
            case "scatter":
                return long.scatters.round(_DECIMALS)
            case "level":
                return in_units(conditions.centres + short.levels * conditions.noises, conditions.noises)
            case "jitter":
                return in_units(long.jitters * conditions.noises, conditions.noises)
            case "codes":
                return _counts(recipe, log, now, fresh).round(_DECIMALS)
            case "ages":
                return np.array([*_ages(recipe, now, visits)]).reshape(len(recipe.parts), len(now)).T

    return np.hstack(list(map(columns, recipe.kinds)))


def in_units(values: Floats, noises: Floats) -> Floats:
    """Rounded to about a hundredth of each reading's noise."""
    digits = _DECIMALS - np.floor(np.log10(noises))
    fine, coarse = 10 ** np.maximum(digits, 0), 10 ** np.maximum(-digits, 0)
    rounded: Floats = np.rint(values * fine / coarse) * coarse / fine
    return rounded


def _ages(recipe: LookRecipe, now: Floats, visits: Sequence[Visit]) -> Iterator[Floats]:
    renewals: dict[str, list[Visit]] = {}
    for visit in visits:
        for fault in visit.faults or ():
            renewals.setdefault(key(fault), []).append(visit)
    for part in recipe.parts:
        faults = recipe.renewed_by.get(part, (part,))
        renewed = renewed_at(now, [visit for fault in faults for visit in renewals.get(key(fault), ())])
        yield np.where(renewed > -np.inf, ((now - renewed) / DAY).round(1), np.nan)


def _counts(recipe: LookRecipe, log: LookLog, now: Floats, fresh: Floats) -> Floats:
    column_of = {mark: column for column, mark in enumerate(recipe.marks)}
    seen = [
        (at, column_of[mark]) for at, marks in enumerate(log.marks) for mark in marks if mark in column_of
    ]
    looks, columns = np.array(seen, np.int64).reshape(-1, 2).T.copy()
    counts = count_marks(log.times[looks], columns, len(recipe.marks), now, fresh, recipe.horizon)
    return counts.reshape(len(now), len(WINDOWS) * len(recipe.marks))
