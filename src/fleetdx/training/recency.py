"""Parts age, so recent cases may say more than old ones. Whether they do is for held-out cost to say."""

from collections.abc import Sequence
from dataclasses import replace as changed

import numpy as np
from msgspec.structs import replace

from fleetdx.domain.batch import Floats, History
from fleetdx.domain.costs import Costs
from fleetdx.domain.errors import InputError
from fleetdx.domain.names import Faults
from fleetdx.engine.diagnoser import Diagnoser
from fleetdx.engine.model.options import TrainSettings
from fleetdx.evaluation.difference import STANDARD_ERRORS, Difference
from fleetdx.evaluation.verdicts import excess_costs, verdicts_of
from fleetdx.training.train import train
from fleetdx.training.tuning import Ageing, Choosing, Work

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


def quick(settings: TrainSettings) -> TrainSettings:
    """For a trial, which needs only a rough model and has no time to choose among many."""
    tables = min(settings.tables, TrainSettings().tables // Choosing.folds)
    return replace(settings, method=settings.method or "exclusive", tables=tables, per_model=None)


def best_half_life(
    history: History, ages: Floats, stands_for: Floats, costs: Costs, settings: TrainSettings
) -> float | None:
    """Train small models on the older cases, and price them on the newest. None weighs all ages alike.

    The half-life in `settings` stays unless another saves beyond noise.
    """
    span = float(np.quantile(ages, 1 - Ageing.wrong_clocks))
    if len(history) < Ageing.fewest_cases or span < Ageing.shortest_span_days:
        return settings.half_life_days
    by_age = np.argsort(-ages, kind="stable")[:: -(-len(ages) // Work.trial_cases)]
    older, newest = np.split(by_age, [round(len(by_age) * (1 - Ageing.newest))])
    past, present = history.take(older), history.take(newest)

    def trial(half_life: float | None) -> Floats:
        weighed = aged(past, ages[older] - ages[older].min(), half_life)
        rough = replace(quick(settings), half_life_days=half_life)
        diagnoser = Diagnoser(
            train(weighed, costs, rough, stands_for=stands_for[older], usual=None).model, costs
        )
        return excess_costs(costs, verdicts_of(diagnoser, history.batch, newest), present.faults)

    candidates = _candidates(settings.half_life_days, span)
    try:
        incumbent, *others = map(trial, candidates)
    except InputError:  # the older cases alone give no model
        return settings.half_life_days
    weights = np.sqrt(stands_for[newest])  # at their full weight, one or two audits would decide
    savings = [Difference.of(incumbent - other, weights) for other in others]
    return candidates[int(np.argmax([0, *(s.total if s.beyond_noise else 0 for s in savings)]))]


def _candidates(incumbent: float | None, span: float) -> list[float | None]:
    """The incumbent, and then those that are not nearly the same."""
    half_lives = [float(round(span * share)) for share in Ageing.half_lives]
    if incumbent is None:
        return [None, *half_lives]
    nearest = min(half_lives, key=lambda days: abs(np.log(days / incumbent)))
    return [incumbent, None, *(days for days in half_lives if days != nearest)]
