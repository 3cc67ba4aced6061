"""An asset's past at a look, as the readings that a model takes.

Each summary follows from the looks up to its own and from what the orders then said, so a rebuild can work it
out afresh.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.domain.names import Faults, key
from fleetdx.engine.compiled import Ints
from fleetdx.engine.model.looks import LookRecipe, SummaryKind
from fleetdx.feeds.looks import windows
from fleetdx.feeds.looks.conditions import expected, residuals, terms_of
from fleetdx.feeds.looks.log import LookLog
from fleetdx.feeds.looks.pace import DAY, spell_span
from fleetdx.feeds.looks.visits import Visit, faulty_spans
from fleetdx.feeds.looks.windows import JITTER, LEVEL, SCATTER, SHIFT, WINDOWS, Series

LooksToSummarise = tuple[LookLog, Sequence[Visit], Ints]
"""An asset's looks and visits, and the positions of the looks to summarise, in order."""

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
    faulty = windows.faulty_times(log.times, faulty_spans(visits, recipe.horizon))
    left = residuals(recipe.conditions, log.cells_of(recipe.readings))
    return Series(log.times / recipe.horizon, faulty / recipe.horizon, *left, log.left_out)


def summarise(recipe: LookRecipe, assets: Sequence[LooksToSummarise]) -> Floats:
    """The wanted looks of one asset after another, by summaries."""
    horizon, conditions, (terms, drivers, most) = (
        recipe.horizon,
        recipe.conditions,
        terms_of(recipe.conditions),
    )
    now = np.concatenate([np.empty(0), *(log.times[wanted] for log, _, wanted in assets)])
    renewals = _renewals(recipe, assets, now)
    sums, fresh = np.empty((len(now), len(WINDOWS), 4, len(recipe.readings))), renewals[-1]
    counts = np.zeros((len(now), len(WINDOWS), len(recipe.marks)))
    marks = {mark: at for at, mark in enumerate(recipe.marks)} if "codes" in recipe.kinds else {}
    positions: dict[tuple[str, ...], Ints] = {}
    start = 0
    for log, visits, wanted in assets:
        if (at := positions.get(log.names)) is None:
            at = positions[log.names] = _positions(recipe.readings, log.names)
        faulty, end = faulty_spans(visits, horizon), start + len(wanted)
        windows.sum_windows(
            log.times,
            log.cells,
            log.left_out,
            at,
            terms,
            drivers,
            most,
            faulty,
            horizon,
            wanted,
            fresh,
            start,
            sums,
        )
        if marks and end > start and any(log.marks):
            counts[start:end] = _counts(marks, log, now[start:end], fresh[start:end], horizon)
        start = end
    short, long, noises = sums[:, 0], sums[:, 1], conditions.noises

    def columns(kind: SummaryKind) -> Floats:
        match kind:
            case "shift":
                return np.hstack([in_units(window[:, SHIFT] * noises, noises) for window in (short, long)])
            case "scatter":
                return long[:, SCATTER].round(_DECIMALS)
            case "level":
                return in_units(conditions.centres + short[:, LEVEL] * noises, noises)
            case "jitter":
                return in_units(long[:, JITTER] * noises, noises)
            case "codes":
                return counts.reshape(len(now), len(WINDOWS) * len(marks)).round(_DECIMALS)
            case "ages":
                return np.where(renewals[:-1] > -np.inf, ((now - renewals[:-1]) / DAY).round(1), np.nan).T

    return np.hstack(list(map(columns, recipe.kinds)))


def warm_up(recipe: LookRecipe) -> None:
    """Compile the kernels, or load them, before a transaction waits on it."""
    log, first = LookLog((), np.zeros(1), np.zeros((1, 0, 3), np.float32), [()]), np.zeros(1, np.int64)
    summarise(recipe, [(log, [], first)])
    windows.usual_of(series_of(recipe, log, []), first)
    windows.sum_left_out(series_of(recipe, log, []), 0, 0, 0.0)
    expected(recipe.conditions, log.cells_of(recipe.readings))
    _counts({}, log, log.times, log.times, recipe.horizon)


def in_units(values: Floats, noises: Floats) -> Floats:
    """Rounded to about a hundredth of each reading's noise."""
    digits = _DECIMALS - np.floor(np.log10(noises))
    fine, coarse = 10 ** np.maximum(digits, 0), 10 ** np.maximum(-digits, 0)
    rounded: Floats = np.rint(values * fine / coarse) * coarse / fine
    return rounded


def _positions(wanted: Sequence[str], names: Sequence[str]) -> Ints:
    at = {name: position for position, name in enumerate(names)}
    return np.array([at.get(name, -1) for name in wanted], np.int64)


def _renewals(recipe: LookRecipe, assets: Sequence[LooksToSummarise], now: Floats) -> Floats:
    """By looks: when each part was last renewed, and in a last row, when any visit last closed."""
    parts_of, of_any = defaultdict[str, list[int]](list), len(recipe.parts)
    for at, part in enumerate(recipe.parts):
        for fault in recipe.renewed_by.get(part, (part,)):
            parts_of[key(fault)].append(at)
    renewals: list[float] = []
    rows_of: dict[Faults | None, list[int]] = {}
    end = 0
    for _, visits, wanted in assets:
        start, end = end, end + len(wanted)
        for _, closed, faults, _, unannounced in visits:
            if faults not in rows_of:
                rows_of[faults] = [of_any, *(at for fault in faults or () for at in parts_of[key(fault)])]
            for row in () if unannounced else rows_of[faults]:
                renewals += start, end, row, closed
    return windows.last_renewals(np.array(renewals, np.float64), now, of_any + 1)


def _counts(column_of: dict[str, int], log: LookLog, now: Floats, fresh: Floats, horizon: float) -> Floats:
    first = int(log.times.searchsorted(now[0] - horizon * WINDOWS[-1]))
    seen = [
        (at, column_of[mark])
        for at, marks in enumerate(log.marks[first:], first)
        for mark in marks
        if mark in column_of
    ]
    looks, columns = np.array(seen, np.int64).reshape(-1, 2).T.copy()
    return windows.count_marks(log.times[looks], columns, len(column_of), now, fresh, horizon)
