"""Learning a model's `UsualRanges` from confirmed cases."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from msgspec.structs import replace

from fleetdx.domain.batch import Floats
from fleetdx.engine.compiled import Flags, Ints
from fleetdx.engine.model.usual import HIGH, LOW, UsualRanges, expected
from fleetdx.engine.readings.reading import Reading
from fleetdx.engine.tables.outcomes import Outcomes
from fleetdx.training.tuning import FEW_CASES, Healthy, Novel, Work
from fleetdx.training.usual.conditions import find_conditions
from fleetdx.training.usual.regression import fit_regression
from fleetdx.training.usual.tails import deviation, limits, moved, quantiles

if TYPE_CHECKING:  # opening a model file must not load the learners
    from fleetdx.training.preparation import Prepared

_HUGE = 1e50  # a larger number is left out, and a smaller span than its inverse is none, lest they overflow


def usual_of_history(ready: "Prepared", *, conditional: bool = True) -> UsualRanges | None:
    sample, readings = ready.sample, ready.columns.readings
    if not any(reading.kind == "number" for reading in readings):
        return None
    kept, _ = sample.thinned(min(Work.trial_cases, Work.cells // len(readings)), np.random.default_rng(0))
    values = ready.reader.evidence(ready.history.batch.take(kept)).values
    return learn_usual(readings, sample.named, sample.outcomes[kept], values, conditional=conditional)


def learn_usual(
    readings: Sequence[Reading], named: Outcomes, outcomes: Ints, values: Floats, *, conditional: bool = True
) -> UsualRanges | None:
    """`values` is cases by readings, as in `Evidence`. None where no reading is a number.

    A history with too few healthy cases takes all of its cases for usual. Unless `conditional`, no
    reading is taken for a condition of the others.
    """
    is_number = np.array([reading.kind == "number" for reading in readings], bool)
    if not is_number.any():
        return None
    naming = named.naming[outcomes]
    healthy = naming[:, -1] if naming[:, -1].sum() >= FEW_CASES else np.ones(len(naming), bool)
    by_fault = [_cases_of(naming, fault) for fault in range(len(named.faults))]
    values = np.where(np.abs(values) < _HUGE, values, np.nan)
    low, centres, high = quantiles(np.where(is_number, values[healthy], np.nan), [0.1, 0.5, 0.9])
    # The regression works in units of each reading's span, so that its thresholds need no units.
    units = np.where(high - low > 1 / _HUGE, high - low, np.maximum(np.abs(centres), 1.0))
    plain = np.clip((values - centres) / units, -_HUGE, _HUGE)
    tame = np.where(is_number, np.where(np.abs(plain) > Healthy.outlier, np.nan, plain), values)

    # A reading that is out of range in most of a fault's cases is its sign, and cannot be a condition.
    barred = _moves(plain, _ranges(plain[healthy]), by_fault, 0.5).sum(axis=(0, 1)) > 0
    conditions = find_conditions(readings, tame, healthy, outcomes, barred | (not conditional))
    regression = fit_regression(conditions, tame[healthy], centres * 0)
    means, widths = expected(regression, np.where(is_number, plain, values))
    residuals = (plain - means) / widths
    ranges = _ranges(residuals[healthy])
    moves = _moves(residuals, ranges, by_fault, Healthy.often)
    moves[:, :, conditions.readings] = False  # a high load may bring a fault about, but is no sign of it
    of_healthy = limits(residuals[healthy], Novel.finest * deviation(plain[healthy]))
    of_faults = [
        _limits_with(residuals[cases], of_healthy, moving)
        for cases, moving in zip(naming.T[:-1], moves, strict=True)
    ]

    numeric = is_number[conditions.readings]
    offsets, factors = (np.where(numeric, a[conditions.readings], b) for a, b in ((centres, 0), (units, 1)))
    return UsualRanges(
        conditions=replace(
            conditions, centres=offsets + conditions.centres * factors, scales=conditions.scales * factors
        ),
        pairs=regression.pairs,
        intercepts=centres + regression.intercepts * units,
        slopes=regression.slopes * np.nan_to_num(units),
        doubts=regression.doubts,
        ranges=ranges * units,
        floors=np.where((values < 0).any(axis=0), -np.inf, 0.0),
        limits=np.array([*of_faults, of_healthy]) * units,
        moves=moves,
    )


def _cases_of(naming: Flags, fault: int) -> Flags:
    """Those of the fault alone, where there are enough to go by."""
    alone: Flags = naming[:, fault] & (naming.sum(axis=1) == 1)
    return alone if alone.sum() >= FEW_CASES else naming[:, fault]


def _ranges(residuals: Floats) -> Floats:
    return quantiles(residuals, [Healthy.tail, 1 - Healthy.tail])


def _moves(residuals: Floats, ranges: Floats, by_fault: Sequence[Flags], least: float) -> Flags:
    return np.array([moved(residuals[cases], ranges, least) for cases in by_fault]).reshape(-1, *ranges.shape)


def _limits_with(residuals: Floats, of_healthy: Floats, moves: Flags) -> Floats:
    """A fault has no limit on a side that it moves, or where it took more than a stray case past health's."""
    past = np.array([residuals < of_healthy[LOW], residuals > of_healthy[HIGH]]).sum(axis=1)
    reaches = past >= min(2, len(residuals))
    return np.where(moves | reaches, np.copysign(np.inf, of_healthy), of_healthy)
