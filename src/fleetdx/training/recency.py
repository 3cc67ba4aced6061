"""Parts age, so recent cases may say more than old ones."""

from collections.abc import Sequence
from dataclasses import replace as changed

import numpy as np

from fleetdx.domain.batch import Floats, History
from fleetdx.domain.names import Faults
from fleetdx.evaluation.difference import STANDARD_ERRORS
from fleetdx.training.tuning import Ageing

_DAY = 86_400


def ages_in_days(times: Floats) -> Floats:
    """How long before the newest case each one happened. Times are in seconds."""
    ages: Floats = np.maximum(np.quantile(times, 1 - Ageing.wrong_clocks) - times, 0) / _DAY
    return ages


def recency(ages: Floats, half_life_days: float | None) -> Floats:
    """
    >>> recency(np.array([0.0, 30, 60, 3000]), half_life_days=30).tolist()
    [1.0, 0.5, 0.25, 0.02]
    """
    if not half_life_days:
        return np.ones(len(ages))
    return np.maximum(0.5 ** (ages / half_life_days), Ageing.floor)


def aged(history: History, ages: Floats, half_life_days: float | None) -> History:
    """`history` with its own weights times each case's recency."""
    if not half_life_days:
        return history
    weights = 1 if history.weights is None else history.weights
    return changed(history, weights=weights * recency(ages, half_life_days))


def steadied(stands_for: Floats, faults: Sequence[Faults | None], recent: Floats) -> Floats:
    """`stands_for`, such that weighing by `recent` moves an outcome's prior only as far as is beyond noise.

    A few audits speak for most of the fleet, and when they happened to fall says little of a change.
    """
    positions: dict[Faults | None, int] = {}
    outcomes = np.array([positions.setdefault(outcome, len(positions)) for outcome in faults])
    totals = np.bincount(outcomes, stands_for) + 1e-12
    by_outcome, overall = (
        np.bincount(outcomes, stands_for * recent) / totals,
        np.average(recent, weights=stands_for),
    )
    noise = (
        STANDARD_ERRORS**2
        * np.bincount(outcomes, (stands_for * (recent - by_outcome[outcomes])) ** 2)
        / totals**2
    )
    real = np.maximum(1 - noise / ((by_outcome - overall) ** 2 + 1e-12), 0)
    steady: Floats = stands_for * ((overall + real * (by_outcome - overall)) / (by_outcome + 1e-12))[outcomes]
    return steady
